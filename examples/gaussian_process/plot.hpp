// The data and a forecast, as an SVG picture.
#pragma once

#include <string>

#include "gaussian_process/model.hpp"

namespace gp {

struct Labels {
  std::string title, t, y;
};

/// Labels may hold any bytes; they stay text.
std::string plot_svg(const Series& data, const Forecast& forecast, const Labels& labels);

}  // namespace gp
