package engine

import "time"

const (
	// freeRepairs are made at once. More suggest a fight with another controller.
	freeRepairs      = 3
	firstRepairDelay = time.Second
	lastRepairDelay  = 5 * time.Minute
	// calmPeriod without drift, beyond any delay, ends a fight.
	calmPeriod = time.Minute
)

// nextRepair returns when the copy may next be repaired. A change on the hub
// starts a new outcome, and so never waits.
func (o *outcome) nextRepair() time.Time {
	if o.repairs < freeRepairs {
		return o.repairedAt
	}
	const maxDoublings = 16
	return o.repairedAt.Add(min(firstRepairDelay<<min(o.repairs-freeRepairs, maxDoublings), lastRepairDelay))
}

func (o *outcome) countRepair(now time.Time) {
	if now.Sub(o.nextRepair()) > calmPeriod {
		o.repairs = 0
	}
	o.repairs, o.repairedAt = o.repairs+1, now
}
