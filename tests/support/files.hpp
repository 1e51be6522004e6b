#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

/// A directory that is removed with its contents.
class Scratch {
public:
    Scratch() {
        std::string name = (std::filesystem::temp_directory_path() / "miracle-test-XXXXXX").string();
        if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a scratch directory");
        root_ = name;
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(root_, ignored);
    }

    std::filesystem::path operator/(const std::string& name) const { return root_ / name; }

    std::filesystem::path write(const std::string& name, const std::string& bytes) const {
        std::ofstream(root_ / name, std::ios::binary) << bytes;
        return root_ / name;
    }

private:
    std::filesystem::path root_;
};

inline std::string contents(const std::filesystem::path& path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
}
