#include "runner/device.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cstring>
#include <set>

namespace kgenc {
namespace {

DeviceChoice choose_device(const Driver& driver, const std::string& target, const std::string& wanted) {
    std::vector<std::string> names;
    std::optional<int> chosen;
    int is_gpu = 0;
    for (int device = 0; const char* name = driver.describe(device, &is_gpu); device++) {
        names.emplace_back(name);
        if (strcasestr(name, wanted.c_str()) == nullptr) continue;
        if (is_gpu != 0) return {device, name, true};
        if (!chosen) chosen = device;
    }
    if (chosen) return {*chosen, names[*chosen]};
    if (names.empty()) throw Unavailable(fmt::format("there is no {} device", target));
    throw Unavailable(
        fmt::format("no {} device has '{}' in its name; the devices are: {}", target, wanted, join(names, "; ")));
}

Array bytes_from(const void* data, size_t count) {
    Array array = Array::zeros(ir::Type::U8, {static_cast<int64_t>(count)});
    std::memcpy(array.memory.get(), data, count);
    return array;
}

} // namespace

Device::Device(const Program& program, const std::string& wanted)
    : program(program), driver(program.driver()), chosen(choose_device(driver, program.target, wanted)) {
    try {
        check(driver.open(chosen.number), "start");
    } catch (const UserError&) {
        driver.close();
        throw;
    }
}

Device::~Device() { driver.close(); }

void Device::check(const char* error, std::string_view action) const {
    if (error != nullptr) throw UserError(fmt::format("cannot {} on {}: {}", action, name(), error));
}

Device::Memory Device::allocate(int64_t bytes) const {
    void* memory = nullptr;
    // OpenCL has no empty buffers.
    check(driver.allocate(std::max<int64_t>(bytes, 1), &memory), fmt::format("allocate {} bytes", bytes));
    return {memory, driver.release};
}

void Device::upload(const Memory& memory, const Array& array) const {
    if (array.bytes() > 0) check(driver.upload(memory.get(), array.memory.get(), array.bytes()), "upload a buffer");
}

void Device::copy(const Memory& to, const Memory& from, int64_t bytes, int64_t count) const {
    check(driver.copy(to.get(), from.get(), bytes, count), "copy");
}

LaunchResult Device::run(const Problem& problem) const {
    const Resident resident(*this, problem);
    LaunchResult result = resident.launch();
    if (result.outcome == KGENC_DONE) resident.download(problem);
    return result;
}

Resident::Resident(const Device& device, const Problem& problem) : device(device) {
    std::map<std::byte*, Device::Memory> uploaded;
    for (const Buffer& buffer : problem.buffers) {
        if (!buffer.used) continue;
        const Array& host = buffer.allocation;
        Device::Memory& memory = uploaded[host.memory.get()];
        if (!memory) {
            memory = device.allocate(host.bytes());
            device.upload(memory, host);
        }
        memories[buffer.buffer] = memory;
    }
    const Program& program = device.program;
    kernel =
        static_cast<int>(std::ranges::find(program.kernel_names, problem.kernel->name) - program.kernel_names.begin());
    for (const Field& field : program.interfaces.at(kernel).fields) {
        field_values.push_back(field_value(field, problem));
        fields.push_back(field_values.back().memory.get());
    }
}

Array Resident::field_value(const Field& field, const Problem& problem) const {
    const ir::Type type = field.variable->type;
    if (field.role != Field::Role::Buffer && field.role != Field::Role::Strides) {
        const std::vector<ir::Scalar>& values = problem.values.at(field.variable);
        Array array = Array::zeros(ir::is_half(type) ? ir::Type::F32 : type, {std::ssize(values)});
        for (int64_t k = 0; k < array.size(); k++) array.set(k, ir::convert(values[k], type, array.type));
        return array;
    }
    if (!memories.contains(field.variable)) return {};
    const Geometry& geometry = problem.find(field.variable)->geometry;
    if (field.role == Field::Role::Buffer) {
        const kgenc_buffer buffer{memories.at(field.variable).get(), geometry.offset, ir::bytes_of(type)};
        return bytes_from(&buffer, sizeof buffer);
    }
    // A dense buffer keeps the strides from `_init`, as in a user's program.
    if (!geometry.has_padding()) return {};
    return bytes_from(geometry.strides.data(), geometry.strides.size() * sizeof(int64_t));
}

LaunchResult Resident::launch(int64_t count) const {
    const char* error = nullptr;
    const kgenc_outcome outcome = device.driver.launch(kernel, fields.data(), count, &error);
    return {outcome, outcome == KGENC_DONE ? "" : error};
}

void Resident::download(const Problem& problem) const {
    std::set<void*> done;
    for (const Buffer& buffer : problem.buffers) {
        const Array& host = buffer.allocation;
        if (!buffer.written || host.bytes() == 0) continue;
        void* memory = memories.at(buffer.buffer).get();
        if (done.insert(memory).second)
            device.check(device.driver.download(host.memory.get(), memory, host.bytes()), "download a buffer");
    }
}

} // namespace kgenc
