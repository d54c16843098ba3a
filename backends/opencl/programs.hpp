#pragma once
// Carries the device's text in a launcher, so that each entry can be built by itself when it is first needed.
#include "backends/c/printer.hpp"

namespace kgenc::opencl {

class Programs {
public:
    Programs(c::Printer& device, c::Printer& host) : device(device), host(host) {}

    /// For `Printer::launch`.
    std::vector<std::string> launch(const ir::Launch& launch, const std::vector<std::string>& arguments,
                                    const std::string& groups, const std::string& threads);
    /// Gives the buffer that holds a table, in a launcher.
    ir::Expr table(const ir::Var& table);

    /// Numbers the entries and tables; it comes before the launchers.
    std::string slots_text() const;
    /// All the entries, as one file.
    std::string device_text();

private:
    c::Printer &device, &host;
    std::vector<std::string> slots;
    std::string entries;
    std::map<std::string, std::string> texts; ///< for each piece of the device's, the host's that holds its text

    std::string slot(const std::string& name);
    std::string add_entry(const ir::FunctionRef& kernel);
};

} // namespace kgenc::opencl
