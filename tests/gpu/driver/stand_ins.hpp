// Stand-ins for the vendors' driver libraries, on top of the emulator. With them the real code of
// src/devices/cuda and src/devices/hip runs on a machine without a GPU, and loads them as it would
// the real ones.
//
// They hold their caller to the vendors' documented rules: a call that breaks one fails the current
// test, and returns an error. Work runs as late as the rules allow, so a missing wait gives a wrong
// result. They show that cotan keeps to the documentation as we read it, and nothing about how a
// real driver behaves beyond that.
//
// Read calls.hpp first (what all entry points share), then card.hpp (one device), and then
// cuda.cpp or hip.cpp. cuBLAS, cuSOLVER and cuFFT are in ../matrices/stand_in*.
#pragma once

#include <string>

#include "cotan/device.hpp"

namespace cotan::stand_in {

/// From now on dlopen finds the stand-ins under the names of that vendor's libraries.
/// UnsupportedError if cotan was built without its headers.
void install(Device::Kind vendor);

/// Each vendor has this many devices, so that a test can have a fresh one.
inline constexpr int kDevices = 100;

/// What the libraries tell a caller who opens a device. A test may change it.
struct Machine {
  int capability = 90;  ///< of a CUDA device, when it is first asked about
  /// How many major versions CUDA's driver is behind the headers.
  int driver_age = 0;
  /// An entry point that dlsym does not find, as in an old library.
  std::string lacks = {};
};
Machine& machine();

/// The next call of that entry point, under its name in the documentation, returns this status.
void fail_next(const std::string& call, int status);
/// Forgets that failure. False if a call has already returned it.
bool withdraw_failure();
/// How often that entry point has been called.
int calls_of(const std::string& call);

}  // namespace cotan::stand_in
