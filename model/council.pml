/* The choice of decrees, as in src/membership/council.cpp and chair.cpp. Every view and every
 * verdict follows from the decrees, so the claim is that no slot gets two.
 *
 * A message that has been sent may be read at any later time, or never. That covers delay, loss,
 * cuts, and hosts that crash or freeze. Any ballot may begin at any time, on any host. */

#ifndef HOSTS
#define HOSTS 3
#endif
#ifndef BALLOTS
#define BALLOTS 2
#endif
#ifndef SLOTS
#define SLOTS 2
#endif

/* Sets of hosts are bits. The last host has no vote at first. */
#define ONLY(host) (1 << (host))
#define NEWCOMER ONLY(HOSTS - 1)
#define LOWEST(set) ((set) & -(set))
#define SIZE(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1))
#ifdef BREAK_ANY_HALF
#define TIEBREAK(set, all) true
#else
#define TIEBREAK(set, all) ((set) & LOWEST(all)) != 0
#endif
#define QUORUM(set, all) (2 * SIZE((set) & (all)) > SIZE(all) || \
                          2 * SIZE((set) & (all)) == SIZE(all) && TIEBREAK(set, all))

/* A decree is the ballot that drafted it, and the voters that it leaves. */
#define DECREE(ballot, voters) ((ballot) << 4 | (voters))
#define VOTERS(applied) (chosen[applied] & 15)
/* An accepted proposal. Votes compare by slot, and then by ballot. */
#define VOTE(slot, ballot) ((slot) << 2 | (ballot))
#define SLOT_OF(vote) ((vote) >> 2)
#define PROPOSAL(vote) chair[((vote) & 3) - 1].proposal[SLOT_OF(vote) - 1]

typedef Acceptor { byte applied; byte promised; byte accepted }

typedef Chair {
  byte applied;
  byte promises;         /* Who has promised, for this slot and all later ones. */
  byte inherited;        /* The highest vote in their promises. */
  byte accepts;          /* Who has accepted its proposal for the next slot. */
  byte proposal[SLOTS];  /* The Accepts that it has sent. */
  byte mail[HOSTS]       /* The vote in each host's Promise, while that is on its way. */
}

Acceptor host[HOSTS];
Chair chair[BALLOTS];
byte chosen[SLOTS + 1];

#define ME chair[ballot - 1]
#define NEXT (ME.applied + 1)
#define OPEN (ME.applied < SLOTS)

#ifdef BREAK_PROMISE_TO_A_LAGGARD
#define MAY_PROMISE(h) true
#else
#define MAY_PROMISE(h) host[h].applied <= ME.applied
#endif
#ifdef BREAK_KEEP_THE_OLD_QUORUM
#define SEATED (QUORUM(ME.promises, VOTERS(ME.applied)) || QUORUM(ME.promises, VOTERS(0)))
#else
#define SEATED QUORUM(ME.promises, VOTERS(ME.applied))
#endif
#if defined(BREAK_INHERIT_NOTHING)
#define OUTRANKS(vote) false
#elif defined(BREAK_INHERIT_THE_FIRST)
#define OUTRANKS(vote) SLOT_OF(vote) > SLOT_OF(ME.inherited)
#else
#define OUTRANKS(vote) (vote) > ME.inherited
#endif

#define PROPOSED (ME.proposal[ME.applied] != 0)
#define CANVASSING (OPEN && ME.proposal[SLOTS - 1] == 0)

hidden byte each;

/* A promise whose vote cannot matter only lets the chair do more, so it may as well arrive at once.
 * That, and clearing what is never read again, keeps the search small. */
inline close_the_question() {
  for (each : 0 .. HOSTS - 1) {
    ME.promises = (ME.mail[each] != 0 -> ME.promises | ONLY(each) : ME.promises);
    ME.mail[each] = 0
  }
  ME.inherited = 0;
  ME.promises = (CANVASSING -> ME.promises : 0)
}

inline advance() {
  ME.applied++;
  ME.accepts = 0;
  close_the_question()
}

/* All that passes between a ballot and one host. */
proctype Link(byte ballot; byte h) {
end:
  do
  :: d_step {  /* Council::hear(Prepare) */
       CANVASSING && (VOTERS(ME.applied) & ~ME.promises & ONLY(h)) && ME.mail[h] == 0 &&
       ballot >= host[h].promised && MAY_PROMISE(h) ->
       host[h].promised = ballot;
       if
       :: SLOT_OF(host[h].accepted) == NEXT && !PROPOSED -> ME.mail[h] = host[h].accepted
       :: else -> ME.promises = ME.promises | ONLY(h)
       fi
     }
  :: d_step {  /* Chair::hear(Promise) */
       ME.mail[h] != 0 ->
       ME.promises = ME.promises | ONLY(h);
       ME.inherited = (OUTRANKS(ME.mail[h]) -> ME.mail[h] : ME.inherited);
       ME.mail[h] = 0
     }
  :: d_step {  /* Council::hear(Accept), even if the chair has gone on since. */
       ME.proposal[host[h].applied] != 0 &&
       (VOTERS(host[h].applied) & ONLY(h)) && ballot >= host[h].promised ->
       host[h].promised = ballot;
       host[h].accepted = VOTE(host[h].applied + 1, ballot);
       if
       :: host[h].applied == ME.applied -> ME.accepts = ME.accepts | ONLY(h)
       :: else
       fi
     }
  od
}

#define PRESENT VOTERS(ME.applied)
#define MAY_DRAFT (OPEN && !PROPOSED && SEATED && ME.inherited == 0)
#define MAY_CHANGE (MAY_DRAFT && NEXT < SLOTS)
#define DRAFT(voters) ME.proposal[ME.applied] = DECREE(ballot, voters); close_the_question()

proctype Proposer(byte ballot) {
end:
  do
  :: d_step { MAY_DRAFT -> DRAFT(PRESENT) }
  :: d_step { MAY_CHANGE && SIZE(PRESENT) > 1 -> DRAFT(PRESENT - LOWEST(PRESENT)) }
  :: d_step { MAY_CHANGE && !(PRESENT & NEWCOMER) -> DRAFT(PRESENT | NEWCOMER) }
  :: d_step { MAY_CHANGE && !(PRESENT & NEWCOMER) -> DRAFT(PRESENT - LOWEST(PRESENT) | NEWCOMER) }
  :: d_step {
       OPEN && !PROPOSED && SEATED && ME.inherited != 0 ->
       ME.proposal[ME.applied] = PROPOSAL(ME.inherited);
       close_the_question()
     }
  :: d_step {  /* Chair::hear(Accepted) */
       OPEN && QUORUM(ME.accepts, PRESENT) ->
       assert(chosen[NEXT] == 0 || chosen[NEXT] == ME.proposal[ME.applied]);
       chosen[NEXT] = ME.proposal[ME.applied];
       advance()
     }
  :: d_step { NEXT < SLOTS && chosen[NEXT] != 0 -> advance() }  /* Another's Chosen. */
  od
}

/* Chosen and Carried are one step here: Carried names a `proposal`, which is written only once.
 * Nobody learns the last slot from another, since that could only keep it from doing harm. */
proctype Learner(byte h) {
end:
  do
  :: d_step {  /* Council::learn */
       host[h].applied + 1 < SLOTS && chosen[host[h].applied + 1] != 0 ->
       host[h].applied++;
       host[h].accepted = 0
     }
#ifdef BREAK_RESTART_AS_THE_SAME_HOST
  :: d_step { host[h].promised = 0; host[h].accepted = 0 }
#endif
  od
}

init {
  byte ballot, h;
  atomic {
    chosen[0] = NEWCOMER - 1;
    for (h : 0 .. HOSTS - 1) {
      run Learner(h);
      for (ballot : 1 .. BALLOTS) { run Link(ballot, h) }
    }
    for (ballot : 1 .. BALLOTS) { run Proposer(ballot) }
  }
}
