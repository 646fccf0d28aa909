// What a block of the docs may take for granted, and the fixture in which it runs.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "cotan/cotan.hpp"
#include "cotan/dlpack.hpp"
#include "cotan/eigen.hpp"
#include "cotan/svd_driver.hpp"
#include "scratch_folder.hpp"

namespace ct = cotan;

/// Runs in an empty folder, and collects what goes to std::cout.
class Snippet : public ::testing::Test {
 protected:
  Snippet() { std::filesystem::current_path(folder_.path()); }
  ~Snippet() override {
    std::cout.copyfmt(std::ios(nullptr));
    std::cout.rdbuf(console_);
    std::filesystem::current_path(home_);
  }

  /// Since the last call.
  std::string printed() {
    const std::string text = output_.str();
    output_.str("");
    return text;
  }

  /// Whether the file holds that code, whatever its white space.
  static ::testing::AssertionResult quotes(const char* file, const std::string& code) {
    const auto words = [](std::istream&& in) {
      std::string all;
      for (std::string word; in >> word;) all += word;
      return all;
    };
    const bool found =
        words(std::ifstream(file)).find(words(std::istringstream(code))) != std::string::npos;
    return ::testing::AssertionResult(found) << "this is not in " << file << ":\n" << code;
  }

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
  ScratchFolder folder_;
  std::ostringstream output_;
  std::streambuf* console_ = std::cout.rdbuf(output_.rdbuf());
};
