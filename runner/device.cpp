#include "runner/device.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"
#include "runner/library.hpp"
#include "runner/shim.hpp"

#include <algorithm>
#include <cstring>
#include <set>

namespace kgenc {
namespace {

kgenc_driver build_driver(const ir::Module& module, const std::vector<KernelInterface>& interfaces,
                          const DeviceOptions& options) {
    const Toolchain& toolchain = toolchain_for(options.target);
    const Target* target = find_target(options.target);
    ensure(target != nullptr, "a toolchain has no target");
    std::vector<std::string> command = compiler_command(toolchain);
    std::vector<GeneratedFile> files = target->generate(module, options.generate);

    const std::string shim = fmt::format("kgenc-shim{}", toolchain.source_extension);
    files.push_back({shim, shim_text(interfaces, handle_name(options.generate.name, options.target),
                                     target->file_names(options.generate)[1], toolchain)});
    std::vector<std::string> support = toolchain.embedded_headers;
    for (const std::string_view name :
         std::initializer_list<std::string_view>{"driver.h", "session.h", toolchain.driver})
        support.push_back(fmt::format("runner/support/{}", name));
    for (const std::string& name : support) files.push_back({name, std::string(embedded_text(name))});

    command.push_back(shim);
    command.insert(command.end(), toolchain.libraries.begin(), toolchain.libraries.end());
    kgenc_driver driver{};
    reinterpret_cast<void (*)(kgenc_driver*)>(build_and_load(files, command, "kgenc_load_driver"))(&driver);
    return driver;
}

DeviceChoice choose_device(const kgenc_driver& driver, const DeviceOptions& options) {
    std::vector<std::string> names;
    std::optional<int> chosen;
    int is_gpu = 0;
    for (int device = 0; const char* name = driver.describe(device, &is_gpu); device++) {
        names.emplace_back(name);
        if (strcasestr(name, options.device.c_str()) == nullptr) continue;
        if (is_gpu != 0) return {device, name, true};
        if (!chosen) chosen = device;
    }
    if (chosen) return {*chosen, names[*chosen]};
    if (names.empty()) throw Unavailable(fmt::format("there is no {} device", options.target));
    throw Unavailable(fmt::format("no {} device has '{}' in its name; the devices are: {}", options.target,
                                  options.device, join(names, "; ")));
}

Array bytes_from(const void* data, size_t count) {
    Array array = Array::zeros(ir::Type::U8, {static_cast<int64_t>(count)});
    std::memcpy(array.memory.get(), data, count);
    return array;
}

} // namespace

Device::Device(const ir::Module& module, const DeviceOptions& options) {
    for (const ir::Kernel& kernel : module.kernels) {
        kernel_names.push_back(kernel.name);
        interfaces.push_back(interface_of(kernel, options.generate.name, options.target));
    }
    driver = build_driver(module, interfaces, options);
    chosen = choose_device(driver, options);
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
            if (host.bytes() > 0)
                device.check(device.driver.upload(memory.get(), host.memory.get(), host.bytes()), "upload a buffer");
        }
        memories[buffer.buffer] = memory;
    }
    kernel =
        static_cast<int>(std::ranges::find(device.kernel_names, problem.kernel->name) - device.kernel_names.begin());
    for (const Field& field : launch_fields(device.interfaces.at(kernel))) {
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
