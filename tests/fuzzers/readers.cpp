// libFuzzer's entry to everything that reads a user's file. `--reader=NAME` picks one; libFuzzer ignores that option.
// A reader may accept its input or refuse it with a message. Anything else, an internal error included, is a finding.
#include "backends/compilation.hpp"
#include "cli/manifest.hpp"
#include "cli/tuning_file.hpp"
#include "codegen/front_end.hpp"
#include "runner/npy.hpp"

namespace kgenc {
namespace {

/// Calls `read`, and draws the message that it throws while the text that this points into is alive.
template <class Read>
void allow_refusal(const Read& read) {
    try {
        read();
    } catch (const Diagnostic& diagnostic) {
        Diagnostics diagnostics;
        diagnostics.report(diagnostic);
        diagnostics.render(true);
    } catch (const UserError&) {
    }
}

void fuzz_source(const std::string& text) {
    // Imports stay inside the current folder.
    if (text.find("\"/") != std::string::npos || text.find("../") != std::string::npos) return;
    CheckedModule checked;
    allow_refusal([&] {
        checked = run_front_end({.path = "fuzz.kg", .text = text});
        checked.diagnostics.render(true);
        if (checked.diagnostics.has_errors()) return;
        const GenerateOptions options{.name = "fuzz"};
        const Compilation compilation(checked.module, options);
        for (const Target& target : all_targets()) target.generate(compilation);
    });
}

void fuzz_npy(const std::string& bytes) {
    const auto read = [](const std::string& content) {
        // A real file, since the reader asks for its size before it allocates.
        const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
        std::fwrite(content.data(), 1, content.size(), file.get());
        std::rewind(file.get());
        return read_npy(file.get());
    };
    std::string written;
    allow_refusal([&] { written = npy_bytes(read(bytes)); });
    ensure(written.empty() || npy_bytes(read(written)) == written, "a saved array reads back differently");
}

void fuzz_manifest(const std::string& text) {
    const SourceFile file{"kernels.yaml", text};
    allow_refusal([&] { parse_manifest(file, {}); });
}

void fuzz_tuning(const std::string& text) {
    const SourceFile file{"tuning.yaml", text};
    allow_refusal([&] { tuning_text(parse_tuning(file)); });
}

struct Reader {
    std::string_view option;
    void (*fuzz)(const std::string& input);
};
constexpr Reader readers[] = {{"--reader=source", fuzz_source},
                              {"--reader=npy", fuzz_npy},
                              {"--reader=manifest", fuzz_manifest},
                              {"--reader=tuning", fuzz_tuning}};
const Reader* chosen = nullptr;

} // namespace
} // namespace kgenc

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
    for (const char* word : std::span(*words, *count))
        for (const kgenc::Reader& reader : kgenc::readers)
            if (reader.option == word) kgenc::chosen = &reader;
    kgenc::ensure(kgenc::chosen != nullptr, "choose --reader=source, npy, manifest or tuning");
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    kgenc::chosen->fuzz({data, size});
    return 0;
}
