// The machine's reads and writes of elements, with every index checked.
#include "codegen/interpreter/machine.hpp"
#include "codegen/ir/print.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::interpreter {

using namespace ir;

namespace {

/// A read whose index could name more elements than this gives an unknown value.
constexpr double most_candidates = 1024;

bool is_inside(int64_t index, int64_t size) { return static_cast<uint64_t>(index) < static_cast<uint64_t>(size); }

int64_t offset_of(int64_t index, const Dimension& dimension) {
    if (dimension.block == 1) return index * dimension.stride;
    return index / dimension.block * dimension.stride + index % dimension.block;
}

int64_t offset_of(std::span<const int64_t> indices, const Array& array) {
    int64_t offset = 0;
    for (size_t k = 0; k < array.dimensions.size(); ++k) offset += offset_of(indices[k], array.dimensions[k]);
    return offset;
}

int64_t bring_inside(int64_t index, int64_t size, Border border) {
    if (border == Border::Clamp || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = border == Border::Wrap ? size : 2 * (size - 1);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase;
}

Border border_of(const Site& site, size_t axis, bool writes) {
    const bool applies = !writes && !site.meets && axis < site.array->variable->dimensions.size();
    return applies ? site.node->access.border : Border::None;
}

bool is_promised_unique(const Site& site) { return site.node->access.unique || site.array->home == Array::Home::View; }

} // namespace

inline Machine::Place Machine::locate(const Site& site, bool writes) {
    const Array& array = *site.array;
    if (array.home == Array::Home::View) return locate_slowly(site, writes);
    const Dimension* dimension = array.dimensions.data();
    int64_t offset = 0;
    for (const Register place : site.indices) {
        const int64_t index = registers[place].integer();
        if (!is_inside(index, dimension->size)) return locate_slowly(site, writes);
        offset += offset_of(index, *dimension++);
    }
    return {&array, offset};
}

Machine::Place Machine::locate_slowly(const Site& site, bool writes) {
    const Array& array = *site.array;
    std::vector<int64_t> indices(site.indices.size());
    bool is_border = false;
    for (size_t k = 0; k < indices.size(); ++k) {
        const int64_t index = indices[k] = registers[site.indices[k]].integer();
        const int64_t size = array.dimensions[k].size;
        if (is_inside(index, size)) continue;
        const Access& access = site.node->access;
        if (hushed == 0 && !access.unchecked && (k >= 32 || ((access.unproved >> k) & 1) == 0))
            throw std::logic_error(fmt::format("{} was proved to be in range, but has index {} in a size of {}",
                                               to_text(site.node), index, size));
        const Border border = border_of(site, k, writes);
        if (border == Border::Value) {
            is_border = true;
        } else if (border != Border::None && size > 0) {
            indices[k] = bring_inside(index, size, border);
        } else {
            stray(site, array.variable->name, index, size);
            return {};
        }
    }
    if (is_border) return {.is_border = true};
    return array.home == Array::Home::View ? locate_in_view(site, indices) : Place{&array, offset_of(indices, array)};
}

Machine::Place Machine::locate_in_view(const Site& site, std::span<const int64_t> indices) {
    const Array& view = *site.array;
    const auto entry = [&](const Array& table) {
        return read({&table, offset_of(indices, table)}, table.variable->type).bits;
    };
    const size_t first_extent = view.variable->dimensions.size();
    // Unsigned, since the tables may hold anything.
    uint64_t position = entry(*view.offsets), row = 0;
    for (size_t k = first_extent; k + 1 < indices.size(); ++k) row = row * view.dimensions[k].size + indices[k];
    if (view.steps != nullptr) position += entry(*view.steps) * row;
    if (indices.size() > first_extent) position += view.variable->block * indices.back();
    const auto offset = static_cast<int64_t>(position);
    if (is_inside(offset, view.pool->span)) return {view.pool, offset};
    stray(site, "the pool of " + view.variable->name, offset, view.pool->span);
    return {};
}

void Machine::stray(const Site& site, std::string_view what, int64_t index, int64_t size) {
    if (!wants_fault()) return;
    const std::string message =
        fmt::format("{} is outside {}: the index is {} and the size {}", to_text(site.node), what, index, size);
    if (site.node->access.unchecked)
        halt({Failure::Kind::BrokenPromise, message + ", but it was promised unchecked", site.node->location});
    failure = {Failure::Kind::Fault, message, site.node->location};
}

void Machine::watch(Place place, const Site& site, bool writes) {
    if (site.meets || hushed != 0) return;
    const Site* other = races.touch(place.array->address(place.offset), place.array->bytes, site, writes);
    if (other == nullptr) return;
    const std::string meeting = fmt::format("{} and {} meet at offset {} of {}", to_text(other->node),
                                            to_text(site.node), place.offset, place.array->variable->name);
    if (!is_promised_unique(site) && !is_promised_unique(*other)) return;
    const std::string& promised = (is_promised_unique(site) ? site : *other).array->variable->name;
    halt({Failure::Kind::BrokenPromise,
          fmt::format("{} is not unique: at two points, one of which writes, {}", promised, meeting),
          site.node->location});
}

inline Scalar Machine::read(Place place, Type type) const {
    const Array& array = *place.array;
    if (array.home == Array::Home::Memory) return read_scalar(array.address(place.offset), type);
    if (array.home == Array::Home::Table) return array.variable->values[place.offset];
    return registers[array.first + place.offset];
}

inline void Machine::write(Place place, Scalar value, Type type) {
    if (place.array->home == Array::Home::Memory)
        write_scalar(place.array->address(place.offset), value, type);
    else
        registers[place.array->first + place.offset] = value;
}

double Machine::error_in(Place place) {
    if (place.array->home == Array::Home::Table) return 0;
    if (place.array->home == Array::Home::Memory)
        return errors.read(place.array->address(place.offset), place.array->bytes);
    return register_errors[place.array->first + place.offset];
}

void Machine::set_error(Place place, double error) {
    if (place.array->home == Array::Home::Memory)
        errors.at(place.array->address(place.offset), place.array->bytes) = error;
    else
        register_errors[place.array->first + place.offset] = error;
}

bool Machine::has_doubtful_index(const Site& site) const {
    return std::ranges::any_of(site.indices, [&](Register place) { return register_errors[place] > 0; });
}

/// Visits every place that the indices from `axis` on could name on a target.
void Machine::visit_candidates(const Site& site, size_t axis, bool writes, Callback<void(Place)> visitor) {
    if (axis == site.indices.size()) {
        ++hushed;
        const Place place = locate(site, writes);
        --hushed;
        return visitor(place);
    }
    const auto [low, high] = ends_of(bounded(site.indices[axis]), Type::I64);
    const int64_t size = site.array->dimensions[axis].size;
    // Every index beyond an edge is like the first such, unless the border rule brings it back.
    int64_t first = std::clamp<int64_t>(low.integer(), -1, size), last = std::clamp<int64_t>(high.integer(), -1, size);
    const Border border = border_of(site, axis, writes);
    if ((border == Border::Wrap || border == Border::Mirror) && (first < 0 || last == size)) {
        const bool is_short = high.bits - low.bits < static_cast<uint64_t>(size);
        first = is_short ? low.integer() : 0;
        last = is_short ? high.integer() : size;
    }
    // The indices may share a register, so each candidate gets one of its own.
    Site candidate = site;
    candidate.indices[axis] = static_cast<Register>(first_spare + axis);
    for (int64_t step = 0; step <= last - first; ++step) {
        registers[candidate.indices[axis]] = from_integer(first + step, Type::I64);
        visit_candidates(candidate, axis + 1, writes, visitor);
    }
}

void Machine::spoil(const Site& site) {
    visit_candidates(site, 0, true, [&](Place place) {
        if (place.array != nullptr) set_error(place, unbounded);
    });
}

void Machine::load(const Instruction& now) {
    const Place place = locate(*now.site, false);
    if (place.array == nullptr) {
        registers[now.to] = registers[place.is_border ? now.a : Register{zero}];
        return;
    }
    if (place.array->watched) watch(place, *now.site, false);
    registers[now.to] = read(place, now.type);
}

void Machine::bound_load(const Instruction& now) {
    const Site& site = *now.site;
    const auto content = [&](Place place) {
        if (place.array == nullptr) return bounded(place.is_border ? now.a : Register{zero});
        return Bounded{read(place, now.type), error_in(place)};
    };
    const Place place = locate(site, false);
    if (place.array != nullptr && place.array->watched) watch(place, site, false);
    Bounded result = content(place);
    if (has_doubtful_index(site)) {
        double candidates = 1;
        for (size_t k = 0; k < site.indices.size(); ++k)
            candidates *= std::min(2 * register_errors[site.indices[k]], double(site.array->dimensions[k].size)) + 1;
        if (candidates > most_candidates)
            result.error = unbounded;
        else
            visit_candidates(site, 0, false,
                             [&](Place other) { result.error = error_of_either(result, content(other), now.type); });
    }
    registers[now.to] = result.value;
    register_errors[now.to] = result.error;
}

inline void Machine::store_at(Place place, const Site& site, Bounded value, Type type) {
    const Array& array = *place.array;
    if (array.watched) watch(place, site, true);
    if (array.summed) sums.at(array.address(place.offset), array.bytes) = {};
    write(place, value.value, type);
    if (program.bounds_errors) set_error(place, value.error);
}

void Machine::store(const Instruction& now) {
    const Site& site = *now.site;
    const bool bounds = program.bounds_errors;
    if (const Place place = locate(site, true); place.array != nullptr)
        store_at(place, site, {registers[now.a], bounds ? register_errors[now.a] : 0}, now.type);
    if (bounds && has_doubtful_index(site)) spoil(site);
}

void Machine::accumulate(const Instruction& now) {
    const bool bounds = program.bounds_errors;
    if (bounds && has_doubtful_index(*now.site)) spoil(*now.site);
    const Place place = locate(*now.site, true);
    if (place.array == nullptr) return;
    RunningSum& sum = sums.at(place.array->address(place.offset), place.array->bytes);
    const auto add = [&](Scalar term, double error) {
        bounds ? sum.add(to_double(term, now.type), error) : sum.add(to_double(term, now.type));
    };
    // The element may have been stored to through another argument since the last addition.
    const Scalar old = read(place, now.type);
    const double old_error = bounds ? error_in(place) : 0;
    if (!sum.is_started() || old_error == unbounded || from_double(sum.value(), now.type) != old) {
        sum = {};
        add(old, old_error);
    }
    add(registers[now.a], bounds ? register_errors[now.a] : 0);
    write(place, from_double(sum.value(), now.type), now.type);
    if (bounds) set_error(place, sum.atomic_error(now.type));
}

void Machine::transfer(const Instruction& now) {
    const Site &target = *now.site, &source = program.sites[now.c];
    const bool fetches = source.array->home == Array::Home::Memory;
    const Site& far = fetches ? source : target;
    const Array &buffer = *far.array, &words = *(fetches ? target : source).array;
    const Type type = buffer.variable->type;
    const int64_t per_word = words.bytes / buffer.bytes, count = now.a * per_word;
    const int64_t grain = now.b != 0 && fetches ? words.bytes : count * buffer.bytes;
    const int64_t skew = now.b != 0 ? misalignment(far) % grain : 0;
    const int64_t first = unchecked_offset(far) - skew / buffer.bytes,
                  first_word = unchecked_offset(fetches ? target : source);
    if (first < 0 || first + count > buffer.span || first_word < 0 || first_word + now.a > words.span)
        throw std::logic_error("a transfer leaves its array at " + to_text(far.node));
    if (buffer.variable->storage == Storage::Buffer && misalignment(far) % grain != skew)
        throw std::logic_error("a transfer is not aligned at " + to_text(far.node));

    for (int64_t k = 0; k < count; ++k) {
        const Place element{&buffer, first + k}, word{&words, first_word + k / per_word};
        Scalar packed = read(word, words.variable->type);
        std::byte* const part = reinterpret_cast<std::byte*>(&packed.bits) + k % per_word * buffer.bytes;
        double error = program.bounds_errors ? error_in(fetches ? element : word) : 0;
        if (per_word > 1 && error > 0) error = unbounded;
        if (!fetches) {
            store_at(element, target, {read_scalar(part, type), error}, type);
            continue;
        }
        write_scalar(part, read(element, type), type);
        write(word, read_scalar(&packed.bits, words.variable->type), words.variable->type);
        if (program.bounds_errors) set_error(word, k % per_word == 0 ? error : std::max(error, error_in(word)));
    }
}

/// The element need not exist, and its last index may run on into the following points.
int64_t Machine::unchecked_offset(const Site& site) const {
    int64_t offset = 0;
    for (size_t k = 0; k < site.indices.size(); ++k)
        offset += offset_of(registers[site.indices[k]].integer(), site.array->dimensions[k]);
    return offset;
}

int64_t Machine::misalignment(const Site& site) const {
    const Array& array = *site.array;
    ensure(array.home == Array::Home::Memory, "only memory has an alignment");
    return static_cast<int64_t>((reinterpret_cast<uintptr_t>(array.data) + unchecked_offset(site) * array.bytes) % 16);
}

} // namespace kgenc::interpreter
