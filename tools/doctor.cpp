// Prints what cotan finds on this machine. The exit status is 1 if a part that should work does
// not.

#include <cotan/diagnosis.hpp>
#include <iomanip>
#include <iostream>
#include <sstream>

int main(int count, char** /*arguments*/) {
  if (count > 1) {
    std::cerr << "usage: cotan-doctor\nIt says which vector instructions, BLAS, C compiler, kernel "
                 "cache and GPUs cotan finds here.\n";
    return 2;
  }
  constexpr int kWidth = 14;
  bool has_fault = false;
  for (const cotan::Finding& found : cotan::diagnose()) {
    std::istringstream lines((found.is_fault ? "FAULT: " : "") + found.text);
    std::string label = found.topic;
    for (std::string line; std::getline(lines, line); label.clear())
      std::cout << std::left << std::setw(kWidth) << label << line << '\n';
    has_fault = has_fault || found.is_fault;
  }
  return has_fault ? 1 : 0;
}
