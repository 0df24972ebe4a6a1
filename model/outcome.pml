/* How a group ends, as in src/engine/engine.cpp, src/recovery/group.cpp and
 * src/membership/agreement.cpp: Stop, Report, the cut. It takes from council.pml that all hosts see
 * one ledger, each as late as it likes.
 *
 * A rank may read what a peer has sent at any later time, and need never if that peer is lost. A
 * lost rank may be dead, or cut off and still running. */

#ifndef RANKS
#define RANKS 3
#endif
#ifndef OPERATIONS
#define OPERATIONS 3
#endif

typedef Rank {
  byte begun;
  byte held;       /* It has the output, and has sent its confirmation. */
  byte completed;
  bool stopped;
  bool settled;
  byte reported_held;
  byte reported_completed;
  bool moved;      /* Its Report is with the controller, and not yet in a decree. */
  /* In the ledger: */
  bool counted;
  bool lost
}

Rank rank[RANKS];
bool confirmed[OPERATIONS + 1];  /* Whether the operation ends with a confirmation round. */
bool stopping;
bool decided;
byte cut;
bool forwarded;  /* The verdict carries the outcome of the cut. */
byte losses;

/* Outcomes, which only the claims read. */
byte succeeded;                /* The last operation that must not fail anywhere. */
byte failed = OPERATIONS + 1;  /* The first that has failed somewhere. */

#define ME rank[r]
#if RANKS == 3
#define ALL(test) (test(0) && test(1) && test(2))
#else
#define ALL(test) (test(0) && test(1) && test(2) && test(3))
#endif
#define HAS_BEGUN(peer) rank[peer].begun >= ME.begun
#define HOLDS(peer) rank[peer].held >= ME.begun
#define ACCOUNTED(peer) (rank[peer].counted || rank[peer].lost)

#ifdef BREAK_GO_ON_AFTER_THE_REPORT
#define RUNNING !ME.settled
#else
#define RUNNING !ME.stopped
#endif
#ifdef BREAK_SKIP_THE_CONFIRMATION
#define CONFIRMED true
#else
#define CONFIRMED ALL(HOLDS)
#endif

inline succeed(operation) {
  succeeded = (operation > succeeded -> operation : succeeded);
  assert(succeeded < failed)
}

proctype Engine(byte r) {
  do
  :: d_step { RUNNING && ME.begun == ME.completed && ME.begun < OPERATIONS -> ME.begun++ }
  :: d_step { RUNNING && ME.begun > ME.held && confirmed[ME.begun] && ALL(HAS_BEGUN) -> ME.held++ }
  :: d_step {  /* A confirmed success binds everyone, even if this rank is lost. */
       RUNNING && ME.held > ME.completed && CONFIRMED ->
       ME.completed++;
       succeed(ME.completed)
     }
  :: d_step {  /* Any other binds them once this rank has a verdict. */
       RUNNING && ME.begun > ME.held && !confirmed[ME.begun] && ALL(HAS_BEGUN) ->
       ME.held++;
       ME.completed++
     }
  :: d_step {  /* Engine::stop */
       stopping && !ME.stopped ->
       ME.stopped = true;
       ME.reported_held = ME.held;
       ME.reported_completed = ME.completed
     }
  :: d_step {  /* Engine::settle. One that has reported may be given it, though it is lost later. */
       decided && ME.counted && !ME.settled ->
       assert(ME.held >= cut || forwarded && ME.begun == cut);
       ME.settled = true;
       failed = (cut < failed -> cut + 1 : failed);
       succeed(ME.completed);
       succeed(cut)
     }
  :: ME.settled || ME.lost -> break
  od
}

/* The controller, whichever host that is, and the ledger. */
proctype Evidence(byte r) {
end:
  do
  :: d_step { ME.stopped && !ME.counted && !ME.moved -> ME.moved = true }
  :: d_step { ME.moved && !ME.lost -> ME.moved = false; ME.counted = true }
  :: d_step { !ME.lost && losses < RANKS - 1 -> ME.lost = true; losses++; stopping = true }
  od
}

hidden byte each;

proctype Ledger() {
end:
  do
  :: d_step { !stopping -> stopping = true }  /* A deadline or an abort. */
  :: d_step {  /* Agreement::verdict */
       stopping && !decided && ALL(ACCOUNTED) ->
       decided = true;
       forwarded = false;
       cut = OPERATIONS;
       for (each : 0 .. RANKS - 1) {
#ifdef BREAK_CUT_AT_WHAT_ALL_COMPLETED
#define SURE rank[each].reported_completed
#else
#define SURE rank[each].reported_held
#endif
         cut = (rank[each].counted && SURE < cut -> SURE : cut)
       }
#ifndef BREAK_FORWARD_NOTHING
       for (each : 0 .. RANKS - 1) {
         if
         :: rank[each].counted && rank[each].reported_completed > cut ->
            cut = rank[each].reported_completed;
            forwarded = !confirmed[cut]
         :: else
         fi
       }
#endif
       skip
     }
  :: d_step {  /* A takeover. What was in no decree is gone, and its host sends it again. */
       stopping ->
       for (each : 0 .. RANKS - 1) {
         rank[each].moved = false;
#ifdef BREAK_DECIDE_AFRESH_AFTER_A_TAKEOVER
         rank[each].counted = false;
         decided = false
#endif
       }
       skip
     }
  od
}

init {
  byte r;
  atomic {
    for (r : 1 .. OPERATIONS) {
      if
      :: confirmed[r] = true
      :: confirmed[r] = false
      fi
    }
    for (r : 0 .. RANKS - 1) { run Engine(r); run Evidence(r) }
    run Ledger()
  }
}
