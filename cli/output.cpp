#include "cli/output.hpp"

#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <sys/file.h>
#include <unistd.h>

namespace kgenc {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot(std::string_view action, const fs::path& path, int error) {
    throw UserError(fmt::format("cannot {} '{}': {}", action, path.string(), std::strerror(error)));
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// New files under temporary names. Whatever is not committed is removed, with the folders made for it.
class Transaction {
public:
    explicit Transaction(const fs::path& folder) {
        make_folder(folder);
        lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        // A file system without locks still replaces each file whole.
        flock(lock, LOCK_EX);
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &signals_before);
    }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;

    ~Transaction() {
        std::error_code ignored;
        for (const Staged& file : staged) fs::remove(file.temporary, ignored);
        for (auto folder = made.rbegin(); folder != made.rend(); ++folder) fs::remove(*folder, ignored);
        close(lock);
        pthread_sigmask(SIG_SETMASK, &signals_before, nullptr);
    }

    void stage(const OutputFile& file) {
        make_folder(folder_of(file.path));
        const fs::path path = fs::is_symlink(file.path) ? real_path(file.path) : file.path;
        const fs::path temporary = path.parent_path() / fmt::format(".kgenc-{}-{}.tmp", getpid(), staged.size());
        std::FILE* stream = std::fopen(temporary.c_str(), "wbx");
        if (stream == nullptr) cannot("write", file.path, errno);
        staged.push_back({temporary, path});
        const bool written = std::fwrite(file.text.data(), 1, file.text.size(), stream) == file.text.size();
        if (std::fclose(stream) != 0 || !written) cannot("write", file.path, errno);
        if (fs::exists(path)) fs::permissions(temporary, fs::status(path).permissions());
    }

    void commit() {
        for (const Staged& file : staged)
            if (std::rename(file.temporary.c_str(), file.path.c_str()) != 0) cannot("replace", file.path, errno);
        staged.clear();
        made.clear();
    }

private:
    struct Staged {
        fs::path temporary, path;
    };

    void make_folder(const fs::path& folder) {
        std::error_code error;
        if (fs::is_directory(folder, error)) return;
        if (folder_of(folder) != folder) make_folder(folder_of(folder));
        if (fs::create_directory(folder, error)) made.push_back(folder);
        if (error) cannot("make the folder", folder, error.value());
    }

    std::vector<Staged> staged;
    std::vector<fs::path> made;
    int lock = -1;
    sigset_t signals_before{};
};

std::string escaped_for_make(const std::string& path) {
    if (path.find_first_of("\r\n") != std::string::npos || path.ends_with('\\'))
        throw UserError(fmt::format("a depfile cannot name '{}', which has a line break or a last backslash", path));
    std::string text;
    size_t backslashes = 0;
    for (const char letter : path) {
        if (std::string_view(" \t#:;|").find(letter) != std::string_view::npos) text.append(backslashes + 1, '\\');
        if (letter == '$') text += '$';
        text += letter;
        backslashes = letter == '\\' ? backslashes + 1 : 0;
    }
    return text;
}

} // namespace

std::string real_path(const std::string& path) {
    std::error_code error;
    const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
    return error ? path : real.string();
}

std::optional<std::string> existing_text(const std::string& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (!fs::exists(status)) return std::nullopt;
    if (!fs::is_regular_file(status)) throw UserError(fmt::format("'{}' is not a regular file", path));
    std::ifstream stream(path, std::ios::binary);
    if (!stream) cannot("read", path, errno);
    return (std::ostringstream() << stream.rdbuf()).str();
}

void replace_files(const std::vector<OutputFile>& files) {
    if (files.empty()) return;
    Transaction transaction(folder_of(files.front().path));
    for (const OutputFile& file : files)
        if (existing_text(file.path) != file.text || file.touch) transaction.stage(file);
    transaction.commit();
}

void update_file(const std::string& path, const std::function<std::string()>& new_text) {
    Transaction transaction(folder_of(path));
    transaction.stage({path, new_text()});
    transaction.commit();
}

std::string depfile_text(const std::vector<std::string>& targets, const std::vector<std::string>& prerequisites) {
    std::string text = join(targets, " ", escaped_for_make) + ":";
    for (const std::string& path : prerequisites) text += " \\\n  " + escaped_for_make(path);
    text += "\n";
    for (const std::string& path : prerequisites) text += "\n" + escaped_for_make(path) + ":\n";
    return text;
}

} // namespace kgenc
