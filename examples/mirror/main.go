// Mirror copies the Namespaces, Nodes and Pods of a live cluster to another, as
// a scheduler simulator would. Pods stay on their nodes, and Nodes get the status,
// and so the capacity, that they have when they are first copied.
//
//	mirror --from prod --to simulator
//
// The target should have no kubelets, or it runs the Pods. Without a node
// controller, it should also have the admission plugin TaintNodesByCondition off,
// or new Nodes stay tainted as not ready. Mirror only reads the source, copies no
// Secret, and deletes nothing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	flag.StringVar(&rules.ExplicitPath, "kubeconfig", "", "kubeconfig `file` (default $KUBECONFIG, or ~/.kube/config)")
	from := flag.String("from", "", "`context` to read")
	to := flag.String("to", "", "`context` to write")
	clearAccounts := flag.Bool("clear-service-accounts", false, "run Pods as the default ServiceAccount, instead of bringing theirs along")
	flag.Parse()
	if *from == "" || *to == "" || *from == *to || flag.NArg() > 0 {
		return errors.New("usage: mirror --from CONTEXT --to OTHER-CONTEXT [--clear-service-accounts] [--kubeconfig FILE]")
	}

	source, err := connect(rules, *from)
	if err != nil {
		return err
	}
	target, err := connect(rules, *to)
	if err != nil {
		return err
	}
	report, err := mirror(ctx, source, *to, target, *clearAccounts)
	for _, result := range report.Results {
		if result.Err == nil {
			fmt.Println(result)
		}
	}
	return err
}

func connect(rules clientcmd.ClientConfigLoader, name string) (dynamic.Interface, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // The default is 5 requests a second.
	return dynamic.NewForConfig(config)
}
