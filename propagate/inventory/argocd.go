package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

const (
	// inCluster is Argo CD's address for the cluster that it runs in.
	inCluster      = "https://kubernetes.default.svc"
	skipReconcile  = "argocd.argoproj.io/skip-reconcile"
	serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"
)

// argoConfig is the key "config" of a cluster Secret.
type argoConfig struct {
	BearerToken        string `json:"bearerToken"`
	Username           string `json:"username"`
	Password           string `json:"password"`
	ProxyURL           string `json:"proxyUrl"`
	DisableCompression bool   `json:"disableCompression"`
	TLS                struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName"`
		CAData     []byte `json:"caData"`
		CertData   []byte `json:"certData"`
		KeyData    []byte `json:"keyData"`
	} `json:"tlsClientConfig"`
	Exec *struct {
		Command            string            `json:"command"`
		Args               []string          `json:"args"`
		Env                map[string]string `json:"env"`
		APIVersion         string            `json:"apiVersion"`
		InstallHint        string            `json:"installHint"`
		ProvideClusterInfo bool              `json:"provideClusterInfo"`
		Config             json.RawMessage   `json:"config"`
	} `json:"execProviderConfig"`
	AWS *struct {
		ClusterName string `json:"clusterName"`
		RoleARN     string `json:"roleARN"`
		Profile     string `json:"profile"`
	} `json:"awsAuthConfig"`
}

func argoCD(hub dynamic.Interface, opts Options) source {
	secrets := secretsIn(hub, opts.Namespace, "argocd.argoproj.io/secret-type=cluster", "name", "server", "config", "namespaces", "project")
	return source{watches: []*watch{secrets}, entries: func() (entries []entry) {
		for _, secret := range secrets.list(opts.Selector) {
			if project := strings.TrimSpace(valueIn(secret, "project")); project != "" && !slices.Contains(opts.ArgoProjects, project) {
				continue
			}
			server := strings.TrimRight(strings.TrimSpace(valueIn(secret, "server")), "/")
			name := strings.TrimSpace(valueIn(secret, "name"))
			// An address with a password is no name to show.
			if !strings.Contains(server, "@") {
				name = cmp.Or(name, server)
			}
			e := newEntry(cmp.Or(name, secret.GetName()), secret)
			if own := splitNamespaces(valueIn(secret, "namespaces")); len(own) > 0 {
				e.namespaces = own
			}
			e.access, e.err = argoAccess(secret, server)
			entries = append(entries, e)
		}
		return entries
	}}
}

func argoAccess(secret *unstructured.Unstructured, server string) (access, error) {
	if isSkipped, _ := strconv.ParseBool(secret.GetAnnotations()[skipReconcile]); isSkipped {
		return nil, errors.New("it is paused by the annotation " + skipReconcile)
	}
	var config argoConfig
	if json.Unmarshal([]byte(cmp.Or(valueIn(secret, "config"), "{}")), &config) != nil {
		return nil, errors.New(`the key "config" of its Secret is not Argo CD's JSON (text withheld: it may quote the credentials)`)
	}
	cluster := clientcmdv1.Cluster{
		Server: server, CertificateAuthorityData: config.TLS.CAData, InsecureSkipTLSVerify: config.TLS.Insecure,
		TLSServerName: config.TLS.ServerName, ProxyURL: config.ProxyURL, DisableCompression: config.DisableCompression,
	}
	user := clientcmdv1.AuthInfo{ClientCertificateData: config.TLS.CertData, ClientKeyData: config.TLS.KeyData, Exec: config.exec()}
	switch {
	case server == inCluster:
		cluster = clientcmdv1.Cluster{Server: server, CertificateAuthority: serviceAccount + "ca.crt"}
		user = clientcmdv1.AuthInfo{Token: config.BearerToken}
		if user.Token == "" {
			user.TokenFile = serviceAccount + "token"
		}
	case user.Exec != nil:
	case config.BearerToken != "":
		user.Token = config.BearerToken
	default:
		user.Username, user.Password = config.Username, config.Password
	}
	if config.Exec != nil && config.Exec.Config != nil {
		cluster.Extensions = []clientcmdv1.NamedExtension{{Name: "client.authentication.k8s.io/exec", Extension: runtime.RawExtension{Raw: config.Exec.Config}}}
	}
	return kubeconfigOf(cluster, user)
}

// exec returns the credential plugin, or nil.
func (c argoConfig) exec() *clientcmdv1.ExecConfig {
	switch {
	case c.AWS != nil:
		exec := &clientcmdv1.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", Command: "argocd-k8s-auth", Args: []string{"aws"}}
		for _, flag := range [][2]string{{"--cluster-name", c.AWS.ClusterName}, {"--role-arn", c.AWS.RoleARN}, {"--profile", c.AWS.Profile}} {
			if flag[1] != "" {
				exec.Args = append(exec.Args, flag[0], flag[1])
			}
		}
		return exec
	case c.Exec != nil:
		exec := &clientcmdv1.ExecConfig{
			APIVersion: c.Exec.APIVersion, Command: c.Exec.Command, Args: c.Exec.Args, InstallHint: c.Exec.InstallHint, ProvideClusterInfo: c.Exec.ProvideClusterInfo,
		}
		for _, name := range slices.Sorted(maps.Keys(c.Exec.Env)) {
			exec.Env = append(exec.Env, clientcmdv1.ExecEnvVar{Name: name, Value: c.Exec.Env[name]})
		}
		return exec
	}
	return nil
}
