"""torchft's timeouts. The two that delay a recovery are far below its defaults of 5 and 60 s."""

HEARTBEAT_MS = 20
HEARTBEAT_TIMEOUT_MS = 100
QUORUM_TICK_MS = 10
GLOO_TIMEOUT_MS = 500
# Only replicas whose heartbeats go on are waited for. With less than a step's time, healthy ones
# are left behind in turn, and all four may never train together again.
JOIN_TIMEOUT_MS = 60_000

DESCRIPTION = (
    f"timeouts of {HEARTBEAT_TIMEOUT_MS} ms for heartbeats and {GLOO_TIMEOUT_MS} ms for Gloo"
)
