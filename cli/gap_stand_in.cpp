#include "backends/gap/target.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

#include <filesystem>

namespace kgenc {
namespace {

class GapStandIn : public Command {
public:
    std::vector<Option> options() override {
        return {{"-o,--output", &folder, "DIR", "Where to write; keep it off the include path of a build for a chip",
                 true}};
    }

    int run(const CommonOptions&) override {
        std::vector<OutputFile> files;
        for (GeneratedFile& file : gap::stand_in_files())
            files.push_back({std::filesystem::path(folder) / file.name, std::move(file.text)});
        replace_files(files);
        return 0;
    }

private:
    std::string folder;
};

} // namespace

std::unique_ptr<Command> make_gap_stand_in_command() { return std::make_unique<GapStandIn>(); }

} // namespace kgenc
