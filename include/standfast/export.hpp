#pragma once

/// Marks what libstandfast.so exports. Everything else in the library is hidden.
#define STANDFAST_API [[gnu::visibility("default")]]
