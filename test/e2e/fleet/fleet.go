// Package fleet is the harness of the tests, the benchmarks and the demo. It runs real
// API servers on loopback, and builds the programs that are tried on them.
package fleet

import (
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Server is one kube-apiserver with its etcd.
type Server struct {
	Name string
	// Config is an administrator's, with client-side rate limits off.
	Config *rest.Config
	Client dynamic.Interface

	env *envtest.Environment
}

// Fleet is a group of servers.
type Fleet []*Server

// Binary returns the path of a Kubernetes program, such as kubectl.
func Binary(name string) string {
	return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name)
}

// Start starts one server for each name.
func Start(names ...string) (Fleet, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: use the Makefile's targets, or set it to the output of test/scripts/tool.sh kubernetes")
	}
	for _, program := range []string{"etcd", "kube-apiserver"} {
		if _, err := os.Stat(Binary(program)); err != nil {
			return nil, fmt.Errorf("KUBEBUILDER_ASSETS must be the absolute path of a folder with the servers: %w", err)
		}
	}
	// Without a logger, controller-runtime prints a stack trace after a slow start.
	log.SetLogger(logr.Discard())
	fleet := make(Fleet, len(names))
	var group errgroup.Group
	for i, name := range names {
		fleet[i] = &Server{Name: name}
		group.Go(fleet[i].start)
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, fleet.Stop())
	}
	return fleet, nil
}

func (s *Server) start() error {
	// The timeouts only end a run that would otherwise hang. A busy machine needs more than envtest's own.
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute}
	args := env.ControlPlane.GetAPIServer().Configure()
	// envtest turns ServiceAccount admission off, which no real cluster does.
	args.Disable("disable-admission-plugins")
	args.Set("service-cluster-ip-range", "10.96.0.0/12")
	// Otherwise a server waits a minute for the watches that are still open when it is stopped.
	args.Set("shutdown-send-retry-after", "true")
	if !isBenchmark() {
		// No test depends on these, and they cost each request or each minute.
		args.Set("enable-priority-and-fairness", "false")
		args.Set("etcd-count-metric-poll-period", "0")
		wrappers := filepath.Join(Root(), "test", "e2e", "fleet", "wrappers")
		env.ControlPlane.APIServer.Path = filepath.Join(wrappers, "kube-apiserver")
		env.ControlPlane.Etcd = &envtest.Etcd{Path: filepath.Join(wrappers, "etcd")}
		// envtest looks for this flag in the help, where etcd 3.4 does not list it.
		env.ControlPlane.Etcd.Configure().Set("unsafe-no-fsync", "true")
	}
	config, err := env.Start()
	if err != nil {
		return fmt.Errorf("starting %s: %w", s.Name, err)
	}
	s.env = env
	s.Config = rest.CopyConfig(config)
	s.Config.QPS = -1
	s.Config.WarningHandler = rest.NoWarnings{}
	s.Client, err = dynamic.NewForConfig(s.Config)
	return err
}

func isBenchmark() bool {
	pattern := flag.Lookup("test.bench")
	return pattern != nil && pattern.Value.String() != ""
}

// Stop stops every server.
func (f Fleet) Stop() error {
	var group errgroup.Group
	for _, server := range f {
		if server.env != nil {
			group.Go(server.env.Stop)
		}
	}
	return group.Wait()
}

// WriteKubeconfig writes a kubeconfig with a context named after each server.
// The first is the current one.
func (f Fleet) WriteKubeconfig(path string) error {
	config := clientcmdapi.NewConfig()
	for _, s := range f {
		config.Clusters[s.Name] = &clientcmdapi.Cluster{Server: s.Config.Host, CertificateAuthorityData: s.Config.CAData}
		config.AuthInfos[s.Name] = &clientcmdapi.AuthInfo{
			ClientCertificateData: s.Config.CertData,
			ClientKeyData:         s.Config.KeyData,
			Token:                 s.Config.BearerToken,
		}
		config.Contexts[s.Name] = &clientcmdapi.Context{Cluster: s.Name, AuthInfo: s.Name}
	}
	config.CurrentContext = f[0].Name
	return clientcmd.WriteToFile(*config, path)
}

// AddOIDC gives each user of a kubeconfig the auth provider oidc, with a token that never needs renewal.
// The servers still go by the client certificate.
func AddOIDC(path string) error {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return err
	}
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"exp":9999999999}`))
	for _, user := range config.AuthInfos {
		user.AuthProvider = &clientcmdapi.AuthProviderConfig{
			Name:   "oidc",
			Config: map[string]string{"idp-issuer-url": "https://127.0.0.1:1", "client-id": "test", "id-token": "e30." + claims + ".c2ln"},
		}
	}
	return clientcmd.WriteToFile(*config, path)
}
