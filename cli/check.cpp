#include "cli/command.hpp"

namespace kgenc {
namespace {

class Check : public Command {
public:
    std::vector<Option> options() override { return {{"module", &path, "FILE", "A .kg file", true}}; }

    int run(const CommonOptions& common) override {
        load_checked(path, common);
        return 0;
    }

private:
    std::string path;
};

} // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<Check>(); }

} // namespace kgenc
