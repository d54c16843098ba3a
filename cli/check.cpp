#include "cli/manifest.hpp"

namespace kgenc {
namespace {

class Check : public Command {
public:
    std::vector<Option> options() override {
        return {{"inputs", &inputs, "FILE", "Modules (.kg), or manifests (.yaml) that list them", true}};
    }

    int run(const CommonOptions& common) override {
        for_each_module(jobs_of(inputs, {.common = common}, false), [](const Job&, const CheckedModule&) {});
        return 0;
    }

private:
    std::vector<std::string> inputs;
};

} // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<Check>(); }

} // namespace kgenc
