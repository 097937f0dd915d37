// Package operator runs a fleet.Fleet for your own kind, under controller-runtime.
//
// Give an [Operator] a function from an object to its bundle, and one that fills in your status, and
// call [Operator.SetupWithManager]. It keeps the finalizer, the state, the conditions and the history.
// It records Events and metrics, and follows the hub's objects that a bundle was made from.
// [Operator.Run] does the same on controller-runtime's fake client, for tests.
//
// The package is a module of its own, so that the rest of fedsync needs no controller-runtime.
// The folder examples/apps has a whole operator.
package operator
