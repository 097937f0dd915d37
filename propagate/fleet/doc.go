// Package fleet keeps propagate's engine running. It is all that a multi-cluster
// controller needs between "here is what I want" and "here is how it stands":
//
//	f, err := fleet.New(fleet.Options{OnStatus: queue.Add})
//	go f.Start(ctx)
//	err = f.SetMembers(members)
//	err = f.Put(fleet.Bundle{Key: "shop", Resources: resources})
//	status, _ := f.Status("shop")
//
// Give a [Fleet] its members with [Fleet.SetMembers], and the resources of each of
// your custom resources, a [Bundle], with [Fleet.Put]. It writes the copies, follows
// the waves, repairs drift and prunes. It calls [Options.OnStatus] when there is news,
// which you read with [Fleet.Status]. Only [Fleet.Plan], a dry run, and [Fleet.Orphans]
// may wait for a member.
//
// Each member has its own queue, cache and probe. Its credentials need the rights
// to list and watch the propagated kinds, and to get the Namespace kube-system. One with
// [Member.Namespaces] needs none outside those.
//
// What must outlive the process is one string for each bundle. [Options.Save] stores
// it, together with your finalizer, and you hand it back as [Bundle.State].
// [CustomResources] does that, and writes the conditions, for a kind on a hub.
//
// Package inventory finds members on a hub, and package fakecluster has clusters
// for unit tests. client-go's own fake is too thin for a Fleet.
package fleet
