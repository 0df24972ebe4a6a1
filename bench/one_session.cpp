// Preloaded into MPICH's launcher, which puts each rank in a session of its own. Linux's autogroup
// then schedules the ranks as strangers: one that yields a shared core does not give it to the rank
// that it waits for, and a call takes up to a hundred times as long. A process group serves the
// launcher as well.

#include <unistd.h>

extern "C" pid_t setsid() noexcept { return setpgid(0, 0) == 0 ? getpid() : -1; }
