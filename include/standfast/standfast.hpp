// The whole public API.
#pragma once

#include "standfast/call.hpp"
#include "standfast/collectives.hpp"
#include "standfast/error.hpp"
#include "standfast/group.hpp"
#include "standfast/job.hpp"
#include "standfast/loop.hpp"
#include "standfast/orchestrator.hpp"
#include "standfast/recovery.hpp"
#include "standfast/state.hpp"
#include "standfast/store.hpp"
#include "standfast/table.hpp"
#include "standfast/types.hpp"
#include "standfast/value.hpp"
#include "standfast/work.hpp"
