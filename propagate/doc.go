// Package propagate keeps copies of objects in step across clusters, over
// dynamic clients.
//
// A [Dispatcher] holds the clusters. [Dispatcher.Sync] converges them on a list
// of resources, [Dispatcher.Plan] says what Sync would do, and
// [Dispatcher.Delete] removes the copies. Each returns a [Report] with one
// [Result] per object and cluster.
//
// Three rules hold throughout. Unchanged input causes no write, whatever a
// member defaulted or assigned. Only copies marked as ours are changed or
// removed. A dead cluster delays no other, and costs a call about one request
// timeout.
//
// For unit tests, package fakecluster has an in-memory cluster. With default
// options everything also works on client-go's dynamic fake, since nothing is
// listed, applied or dry-run unless asked for.
//
// [Diff] and [Merge] are the pure parts, for use without a Dispatcher.
package propagate
