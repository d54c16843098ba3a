#pragma once
#include <string>
#include <vector>

namespace kgenc {

/// The words as `posix_spawn` takes them.
std::vector<char*> spawn_arguments(std::vector<std::string>& command);

/// A program that is spoken to through its standard input and output. It is ended with this object.
class Child {
public:
    /// The first word is an absolute path. Throws UserError.
    explicit Child(std::vector<std::string> command);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    /// Both are false if the program has gone.
    bool write(const void* data, size_t bytes) const;
    bool read(void* data, size_t bytes) const;
    /// Waits for a program that has gone, and gives its standard error, or else how it ended.
    std::string finish();

private:
    int process = 0, channel = -1, log = -1;
};

} // namespace kgenc
