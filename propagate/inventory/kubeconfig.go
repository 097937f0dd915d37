package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

// kubeconfigSecrets follows multicluster-runtime's convention.
func kubeconfigSecrets(hub dynamic.Interface, opts Options) source {
	const key = "kubeconfig"
	secrets := secretsIn(hub, opts.Namespace, "sigs.k8s.io/multicluster-runtime-kubeconfig=true", key)
	return source{watches: []*watch{secrets}, entries: func() (entries []entry) {
		for _, secret := range secrets.list(opts.Selector) {
			e := newEntry(secret.GetName(), secret)
			e.access, e.err = kubeconfigIn(secret, secret.GetName(), key)
			entries = append(entries, e)
		}
		return entries
	}}
}

// kubeconfig is access by a kubeconfig's current context.
type kubeconfig struct {
	content string
	// isOwnProgram is set if its credential plugin comes from the caller, and not from the hub.
	isOwnProgram bool
}

func kubeconfigIn(secret *unstructured.Unstructured, name, key string) (access, error) {
	content := valueIn(secret, key)
	if content == "" {
		return nil, fmt.Errorf("there is no Secret %q with the key %q", name, key)
	}
	return kubeconfig{content: content}, nil
}

// kubeconfigOf puts together a kubeconfig, so that all credentials pass the same checks.
func kubeconfigOf(cluster clientcmdv1.Cluster, user clientcmdv1.AuthInfo) (kubeconfig, error) {
	const name = "member"
	content, err := json.Marshal(clientcmdv1.Config{
		Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: user}},
		Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
	})
	return kubeconfig{content: string(content)}, err
}

func (k kubeconfig) config(opts Options) (*rest.Config, error) {
	loaded, err := clientcmd.Load([]byte(k.content))
	if err != nil {
		return nil, errors.New("its kubeconfig cannot be parsed (text withheld: it may quote the credentials)")
	}
	if loaded.CurrentContext == "" && len(loaded.Contexts) == 1 {
		for name := range loaded.Contexts {
			loaded.CurrentContext = name
		}
	}
	if loaded.CurrentContext == "" {
		return nil, fmt.Errorf("its kubeconfig has %d contexts, and no current-context", len(loaded.Contexts))
	}
	if err := clientcmdapi.MinifyConfig(loaded); err != nil {
		return nil, fmt.Errorf("its kubeconfig is incomplete: %w", err)
	}
	opts.AllowExec = opts.AllowExec || k.isOwnProgram
	// This comes before client-go's validation, which opens the files.
	if err := checkReach(loaded, opts); err != nil {
		return nil, err
	}
	for _, user := range loaded.AuthInfos {
		if user.Exec != nil {
			user.Exec.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.AuthConfigPersister = forgetful{}
	return config, nil
}

// forgetful stands in for the file to which an auth provider would write a renewed token.
type forgetful struct{}

func (forgetful) Persist(map[string]string) error { return nil }

// checkReach refuses credentials that would run a program or read a file, unless that is allowed.
func checkReach(loaded *clientcmdapi.Config, opts Options) error {
	var file string
	for _, cluster := range loaded.Clusters {
		file = cmp.Or(file, cluster.CertificateAuthority)
		if cluster.Server == "" {
			return errors.New("it has no server address")
		}
		// client-go's own error would quote the proxy's password.
		proxy, err := url.Parse(cluster.ProxyURL)
		if cluster.ProxyURL != "" && (err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" && proxy.Scheme != "socks5") {
			return errors.New("its proxy is not an http, https or socks5 URL")
		}
	}
	for _, user := range loaded.AuthInfos {
		file = cmp.Or(file, user.ClientCertificate, user.ClientKey, user.TokenFile)
		// An auth provider can do both.
		if user.Exec != nil && !opts.AllowExec || user.AuthProvider != nil && (!opts.AllowExec || !opts.AllowFiles) {
			return errors.New("its credentials would run a program or a plugin, which is not allowed")
		}
	}
	if file != "" && !opts.AllowFiles {
		return fmt.Errorf("its credentials would read the file %q, which is not allowed; embed the data instead", file)
	}
	return nil
}
