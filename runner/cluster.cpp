#include "runner/cluster.hpp"

#include "backends/gap/chip.hpp"
#include "backends/gap/target.hpp"
#include "codegen/ir/layout.hpp"
#include "parser/text.hpp"
#include "runner/child.hpp"
#include "runner/library.hpp"
#include "runner/support/gap_messages.h"
#include "runner/toolchain.hpp"

#include <algorithm>
#include <bit>

namespace kgenc {
namespace {

const Toolchain& rv32_toolchain() {
    static const Toolchain toolchain{
        .target = "rv32",
        .compiler_variable = "RISCV_CC",
        .flags_variable = "RISCV_CFLAGS",
        .compilers = {"riscv64-unknown-elf-gcc"},
        .flags = {"-march=rv32imc", "-mabi=ilp32", "-misa-spec=2.2", "-O3", "-I.", "--specs=picolibc.specs",
                  "--oslib=semihost", "--crt0=semihost",
                  "-Wl,--section-start=.gap_start=0x80000000,--undefined=gap_start",
                  "-Wl,--defsym=__flash=0x80001000,--defsym=__flash_size=0x1000000",
                  "-Wl,--defsym=__ram=0x82000000,--defsym=__ram_size=0x1e000000,--defsym=__stack_size=0x10000"}};
    return toolchain;
}

std::vector<std::string> qemu_command() {
    const std::string qemu = find_program("qemu-system-riscv32");
    if (qemu.empty())
        throw Unavailable("qemu-system-riscv32 was not found; on Debian, install qemu-system-misc, "
                          "gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf");
    return {qemu,
            "-M",
            "virt",
            "-smp",
            "8",
            "-m",
            "512M",
            "-bios",
            "none",
            "-nodefaults",
            "-display",
            "none",
            "-icount",
            "shift=0,sleep=off",
            "-semihosting-config",
            "enable=on,target=native",
            "-kernel"};
}

size_t bytes_of_field(const Field& field) {
    const ir::Variable& variable = *field.variable;
    if (field.role == Field::Role::Buffer) return sizeof(uint64_t);
    if (field.role == Field::Role::Strides) return sizeof(int64_t) * ir::storage_map(variable).strided.size();
    return static_cast<size_t>(variable.elements() *
                               ir::bytes_of(ir::is_half(variable.type) ? ir::Type::F32 : variable.type));
}

/// support/gap_messages.h has the protocol.
class Cluster {
public:
    Cluster(std::vector<GeneratedFile> files, std::vector<std::string> sources, std::vector<KernelInterface> kernels,
            gap::Chip chip)
        : files(std::move(files)), sources(std::move(sources)), kernels(std::move(kernels)), chip(chip) {
        std::ranges::move(gap::stand_in_files(), std::back_inserter(this->files));
        for (const std::string& place :
             {std::string("on this machine"), fmt::format("on rv32imc under {}", emulated_cluster)})
            for (const std::string& l1 : {fmt::format("{} bytes of L1", usual_l1()), std::string("least L1")})
                names.push_back(fmt::format("{} stand-in {}, {}", chip.name, place, l1));
    }

    ClusterCounts counts;

    const char* describe(int device) const { return device < std::ssize(names) ? names[device].c_str() : nullptr; }

    const char* open(int device) {
        const bool is_emulated = device >= 2;
        std::vector<std::string> start = is_emulated ? qemu_command() : std::vector<std::string>();
        std::vector<std::string> command = compiler_command(is_emulated ? rv32_toolchain() : toolchain_for("gap"));
        command.insert(command.end(), {fmt::format("-D__{}__", chip.name),
                                       is_emulated ? "gap_harts.c" : "gap_threads.c", "gap_stand_in.c"});
        command.insert(command.end(), sources.begin(), sources.end());
        command.emplace_back("-lm");
        const char* failure = nullptr;
        with_built(files, std::move(command), [&](const std::string& program) {
            start.push_back(program);
            child.emplace(start);
            failure = ask({KGENC_OPEN, device % 2 == 0 ? usual_l1() : 0, 2 * largest_arguments()});
            return true;
        });
        return failure;
    }

    void close() { child.reset(); }

    const char* allocate(size_t bytes, void** memory) {
        const char* failure = ask({KGENC_ALLOCATE, 0, bytes});
        *memory = std::bit_cast<void*>(reply.value);
        return failure;
    }

    void release(void* memory) { ask({KGENC_RELEASE, std::bit_cast<uint64_t>(memory), 0}); }

    const char* upload(void* memory, const void* host, size_t bytes) {
        return ask({KGENC_UPLOAD, std::bit_cast<uint64_t>(memory), bytes}, {static_cast<const char*>(host), bytes});
    }

    const char* download(void* host, void* memory, size_t bytes) {
        const char* failure = ask({KGENC_DOWNLOAD, std::bit_cast<uint64_t>(memory), bytes});
        return failure != nullptr || child->read(host, bytes) ? failure : lost();
    }

    kgenc_outcome launch(int kernel, void* const* fields, int64_t count, const char** error) {
        std::string payload;
        for (const Field& field : kernels.at(kernel).fields) {
            const void* value = *fields++;
            const uint64_t bytes = value == nullptr ? 0 : bytes_of_field(field);
            uint64_t address = 0;
            if (value != nullptr && field.role == Field::Role::Buffer) {
                const auto& buffer = *static_cast<const kgenc_buffer*>(value);
                address = std::bit_cast<uint64_t>(buffer.memory) + buffer.offset * buffer.element_bytes;
                value = &address;
            }
            payload.append(reinterpret_cast<const char*>(&bytes), sizeof bytes);
            if (bytes > 0) payload.append(static_cast<const char*>(value), bytes).append(-bytes % 8, '\0');
        }
        for (*error = nullptr; count > 0 && *error == nullptr; count--)
            *error = ask({KGENC_LAUNCH, static_cast<uint64_t>(kernel), payload.size()}, payload);
        counts = {reply.bytes_in,     reply.bytes_out,          reply.copies, reply.forks, reply.instructions,
                  reply.longest_path, reply.master_instructions};
        return static_cast<kgenc_outcome>(reply.outcome);
    }

private:
    std::vector<GeneratedFile> files;
    std::vector<std::string> sources, names;
    std::vector<KernelInterface> kernels;
    gap::Chip chip;
    std::optional<Child> child;
    kgenc_reply reply{};
    std::string report;

    /// What the vendor's own projects leave for tiles.
    uint64_t usual_l1() const { return chip.l1_bytes - 4096 - chip.worker_stacks * gap::least_worker_stack; }

    uint64_t largest_arguments() const {
        uint64_t largest = 0;
        for (const KernelInterface& kernel : kernels) {
            uint64_t bytes = 0;
            for (const Field& field : kernel.fields) bytes += bytes_of_field(field) + 7;
            largest = std::max(largest, bytes);
        }
        return largest;
    }

    const char* lost() {
        reply = {.outcome = KGENC_FAILED};
        if (report.empty()) report = "the cluster's program ended: " + child->finish();
        return report.c_str();
    }

    /// Gives null, or the text of an error.
    const char* ask(const kgenc_request& request, std::string_view payload = {}) {
        if (!report.empty() || !child->write(&request, sizeof request) ||
            !child->write(payload.data(), payload.size()) || !child->read(&reply, sizeof reply))
            return lost();
        return reply.outcome == KGENC_DONE ? nullptr : reply.error;
    }
};

} // namespace

Driver cluster_driver(std::vector<GeneratedFile> files, std::vector<std::string> sources,
                      std::vector<KernelInterface> kernels, const GenerateOptions& options) {
    const auto cluster = std::make_shared<Cluster>(std::move(files), std::move(sources), std::move(kernels),
                                                   gap::chip_named(options.gap_chip));
    return {.describe = [=](int device, int*) { return cluster->describe(device); },
            .open = std::bind_front(&Cluster::open, cluster),
            .close = std::bind_front(&Cluster::close, cluster),
            .allocate = std::bind_front(&Cluster::allocate, cluster),
            .release = std::bind_front(&Cluster::release, cluster),
            .upload = std::bind_front(&Cluster::upload, cluster),
            .download = std::bind_front(&Cluster::download, cluster),
            .launch = std::bind_front(&Cluster::launch, cluster),
            .counts = [=] { return cluster->counts; }};
}

} // namespace kgenc
