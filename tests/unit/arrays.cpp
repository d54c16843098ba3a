#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "parser/diagnostic.hpp"
#include "runner/array_text.hpp"
#include "runner/geometry.hpp"
#include "runner/npy.hpp"

#include <doctest/doctest.h>

using namespace kgenc;
using ir::Type;

namespace {

std::string reread(std::string_view text, Type type) { return to_text(parse_array(text, type)); }

std::string converted(std::string_view text, Type from, Type to) {
    return to_text(convert_exactly(parse_array(text, from), to));
}

Array counting(const Shape& shape) {
    Array array = Array::zeros(Type::I32, shape);
    for (int64_t k = 0; k < array.size(); k++) array.set(k, ir::from_integer(k, Type::I32));
    return array;
}

Array from_bytes(std::string bytes) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(fmemopen(bytes.data(), bytes.size(), "rb"), std::fclose);
    return read_npy(file.get());
}

} // namespace

TEST_CASE("inline values are read exactly") {
    CHECK(reread(" [ [1,2] , {3, 4,} ] ", Type::U8) == "[[1, 2], [3, 4]]");
    CHECK(reread("[18446744073709551615, 0xff, 1e8, 1e19]", Type::U64) ==
          "[18446744073709551615, 255, 100000000, 10000000000000000000]");
    CHECK(reread("[-9223372036854775808, -0x10, +3, -0]", Type::I64) == "[-9223372036854775808, -16, 3, 0]");
    CHECK(reread("[true, False, 1]", Type::Bool) == "[true, false, true]");
    CHECK(reread("[nan, -inf, 0x1.8p1, 16777217]", Type::F32) == "[nan, -inf, 3, 16777216]");
    CHECK(parse_scalar("-0", Type::F32).bits == 0x80000000);
    // Just above a tie, by less than a double can hold.
    CHECK(parse_scalar("1.00000005960464477539062500001", Type::F32).bits == 0x3f800001);
    CHECK(parse_array("[[], []]", Type::F32).shape == Shape{2, 0});
}

TEST_CASE("inline values that are malformed or do not fit are refused") {
    for (const char* text :
         {"", "[1, 2", "[1 2]", "[1, [2]]", "[[1], [2, 3]]", "[1]]", "[,]", "1x", "0x", "--1", "1e39"})
        CHECK_THROWS_AS(parse_array(text, Type::F32), UserError);
    for (const char* text : {"256", "-1", "0.5", "nan", "1e-400"})
        CHECK_THROWS_AS(parse_array(text, Type::U8), UserError);
    for (const char* text : {"9223372036854775808", "-9223372036854775809", "9007199254740993.0"})
        CHECK_THROWS_AS(parse_array(text, Type::I64), UserError);
    CHECK_THROWS_AS(parse_array(std::string(100000, '['), Type::F32), UserError);
}

TEST_CASE("a conversion may only round a float") {
    CHECK(converted("[0.1, inf, nan, 1e-300]", Type::F64, Type::F32) == "[0.1, inf, nan, 0]");
    CHECK(converted("[-128, 127]", Type::F64, Type::I8) == "[-128, 127]");
    CHECK(converted("[0, 1]", Type::I64, Type::Bool) == "[false, true]");
    CHECK(converted("[-16777216]", Type::I64, Type::F32) == "[-16777216]");
    CHECK_THROWS_WITH(converted("[[1, 2], [3, 256]]", Type::I64, Type::U8),
                      "converting i64 to u8 would change the value 256 at (1, 1)");
    CHECK_THROWS_AS(converted("-1", Type::I64, Type::U64), UserError);
    CHECK_THROWS_AS(converted("18446744073709551615", Type::U64, Type::I8), UserError);
    CHECK_THROWS_AS(converted("9223372036854775807", Type::I64, Type::F64), UserError);
    CHECK_THROWS_AS(converted("9007199254740993", Type::I64, Type::F64), UserError);
    CHECK_THROWS_AS(converted("0x1p63", Type::F64, Type::I64), UserError);
    CHECK_THROWS_AS(converted("2", Type::U8, Type::Bool), UserError);
    CHECK_THROWS_AS(converted("nan", Type::F32, Type::I32), UserError);
    CHECK_THROWS_AS(converted("1e5", Type::F32, Type::F16), UserError);
}

TEST_CASE("arrays are packed as their layout says") {
    const auto packed = [](ir::Layout layout, int64_t row_length, int64_t offset, int64_t pad) {
        const ir::Variable buffer{
            .extents = {2}, .dimensions = {ir::index(2), ir::index(3)}, .layout = layout, .block = 2};
        const Array array = counting({2, 3, 2});
        const Geometry geometry = geometry_of(buffer, array.shape, row_length, offset, pad);
        for (int64_t k = 0; k < array.size(); k++)
            CHECK(geometry.indices_at(geometry.position_of(indices_of(k, array.shape))) == indices_of(k, array.shape));
        const Array allocation = pack(array, geometry, ir::from_integer(-1, Type::I32));
        CHECK(to_text(unpack(allocation, geometry)) == to_text(array));
        return to_text(allocation);
    };
    CHECK(packed(ir::Layout::Aos, 6, 0, 0) == "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]");
    CHECK(packed(ir::Layout::Aos, 6, 1, 2) == "[-1, 0, 1, 2, 3, 4, 5, -1, -1, 6, 7, 8, 9, 10, 11]");
    CHECK(packed(ir::Layout::Soa, 3, 0, 0) == "[0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11]");
    CHECK(packed(ir::Layout::Aosoa, 8, 0, 0) == "[0, 2, 1, 3, 4, -1, 5, -1, 6, 8, 7, 9, 10, -1, 11, -1]");
}

TEST_CASE("a .npy file cut short anywhere is refused") {
    const std::string bytes = npy_bytes(counting({2, 3}));
    CHECK(to_text(from_bytes(bytes)) == "[[0, 1, 2], [3, 4, 5]]");
    for (size_t length = 1; length < bytes.size(); length++)
        CHECK_THROWS_AS(from_bytes(bytes.substr(0, length)), UserError);
}
