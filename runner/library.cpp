#include "runner/library.hpp"

#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/child.hpp"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace kgenc {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_cached = 200;

/// Empty where there is none that can be written.
fs::path cache_folder() {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    fs::path folder;
    if (cache != nullptr && *cache == '/')
        folder = fs::path(cache) / "kgenc";
    else if (home != nullptr && *home == '/')
        folder = fs::path(home) / ".cache/kgenc";
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    return access(folder.c_str(), W_OK) == 0 ? folder : fs::path();
}

/// The host is part of it because code is built for the machine's own devices, and a home folder may be shared.
std::string cache_name(const std::vector<GeneratedFile>& files, const std::vector<std::string>& command) {
    char host[256] = {};
    gethostname(host, sizeof host - 1);
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    std::string key = fmt::format("{}\n{}\n{}\n{}\n", host, visible == nullptr ? "" : visible, join(command, "\n"),
                                  fs::last_write_time(command[0]).time_since_epoch().count());
    for (const GeneratedFile& file : files) key += fmt::format("{}\n{}\n{}", file.name, file.text.size(), file.text);
    return fmt::format("{:016x}-{:x}.so", std::hash<std::string>()(key), key.size());
}

/// Other processes may be using the folder, so any entry may vanish; one that is loaded survives its removal.
void drop_least_used(const fs::path& cache) {
    std::error_code ignored;
    std::vector<std::pair<fs::file_time_type, fs::path>> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(cache, ignored))
        entries.emplace_back(entry.last_write_time(ignored), entry.path());
    std::ranges::sort(entries, std::greater());
    for (size_t k = most_cached; k < entries.size(); k++) fs::remove_all(entries[k].second, ignored);
}

class WorkFolder {
public:
    explicit WorkFolder(const fs::path& parent) {
        std::string name = parent / "kgenc-XXXXXX";
        if (mkdtemp(name.data()) == nullptr)
            throw UserError(fmt::format("cannot make a folder in '{}': {}", parent.string(), std::strerror(errno)));
        path = name;
    }
    WorkFolder(const WorkFolder&) = delete;
    WorkFolder& operator=(const WorkFolder&) = delete;
    ~WorkFolder() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }

    void write(const GeneratedFile& file) const {
        const fs::path where = path / file.name;
        fs::create_directories(where.parent_path());
        if (!(std::ofstream(where) << file.text << std::flush))
            throw UserError(fmt::format("cannot write '{}': {}", where.string(), std::strerror(errno)));
    }

    fs::path path;
};

void run_compiler(std::vector<std::string> command, const fs::path& folder) {
    const std::vector<char*> arguments = spawn_arguments(command);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "log", O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw UserError(fmt::format("cannot run '{}': {}", command[0], std::strerror(error)));
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0) return;
    std::string log;
    std::getline(std::ifstream(folder / "log"), log, '\0');
    throw UserError(fmt::format("the generated code did not build with: {}\n{}", join(command, " "), log));
}

void* load(const fs::path& library, const char* symbol) {
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle == nullptr ? nullptr : dlsym(handle, symbol);
}

} // namespace

void with_built(const std::vector<GeneratedFile>& files, std::vector<std::string> command,
                const std::function<bool(const std::string&)>& use) {
    const fs::path cache = cache_folder();
    const std::string name = cache_name(files, command);
    std::error_code ignored;
    if (!cache.empty() && fs::exists(cache / name, ignored)) {
        fs::last_write_time(cache / name, fs::file_time_type::clock::now(), ignored);
        if (use(cache / name)) return;
    }
    const WorkFolder work(cache.empty() ? fs::temp_directory_path() : cache);
    for (const GeneratedFile& file : files) work.write(file);
    command.insert(command.end(), {"-o", name});
    run_compiler(std::move(command), work.path);
    if (!use(work.path / name) || cache.empty()) return;
    fs::rename(work.path / name, cache / name, ignored);
    drop_least_used(cache);
}

void* build_and_load(const std::vector<GeneratedFile>& files, std::vector<std::string> command, const char* symbol) {
    void* address = nullptr;
    with_built(files, std::move(command),
               [&](const std::string& path) { return (address = load(path, symbol)) != nullptr; });
    if (address == nullptr) throw UserError(fmt::format("cannot load the generated code: {}", dlerror()));
    return address;
}

} // namespace kgenc
