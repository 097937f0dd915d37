// Package propagate keeps copies of objects in step across clusters, over
// dynamic clients. To diff and dispatch the resources of package federate:
//
//	d, err := propagate.New([]propagate.Cluster{{Name: "eu", Client: client}}, propagate.Options{Owner: "shop"})
//	plan, err := d.Plan(ctx, resources, propagate.PlanOptions{})
//	report, err := d.Sync(ctx, resources, propagate.SyncOptions{Diffs: true})
//
// [Dispatcher.Plan] says what would change, [Dispatcher.Sync] changes it, and
// [Dispatcher.Delete] removes the copies. Each returns a [Report] with one
// [Result] per object and cluster. Every option may be left zero.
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
// [Diff], [Merge] and [IsCopy] are the pure parts, for use without a Dispatcher.
// Package fleet keeps all this running, for a controller.
package propagate
