package policy

// RebalanceNote is the note on a split that asks for a rebalance. It does not apply where failover is on.
const RebalanceNote = "rebalance: replicas are not moved away from a cluster that cannot run them, unless a controller has failover on"
