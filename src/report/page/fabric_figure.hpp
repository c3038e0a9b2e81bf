#pragma once

#include "plan/job.hpp"
#include "report/page/markup.hpp"

namespace ringway::report::page {

/// As `Page::fabric` describes it. Empty if no link is used.
Markup draw_fabric(const simulate::Network& network, const plan::Job& job,
                   const simulate::Outcome& outcome);

}  // namespace ringway::report::page
