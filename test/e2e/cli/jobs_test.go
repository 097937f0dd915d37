package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const behindCanary = " --cluster lab:ring=canary --cluster eu --wave ring=canary -o json"

var jobs = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}

const migration = `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: $NS},
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: OnFailure, containers: [{name: run, image: "run:1"}]}}}}`

func neverCrashes(*corev1.Pod) bool { return false }

func (sh *shell) awaitNoJobs(server *fleet.Server) {
	sh.Helper()
	sh.eventually(func(c *assert.CollectT) { assert.Empty(c, sh.names(server, jobs)) })
}

// awaitEnd waits until a Job has ended, or has already gone.
func (sh *shell) awaitEnd(server *fleet.Server, name string) {
	sh.Helper()
	sh.eventually(func(c *assert.CollectT) {
		if job := sh.get(server, jobs, name); job != nil {
			assert.Regexp(c, "type:(Complete|Failed)", job.Object["status"])
		}
	})
}

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestJobsWithATTL(t *testing.T) {
	newShell(t, hub).installHub()
	lab.RunControllers(t, fleet.JobControllers...)

	t.Run("a failure is remembered, and opens no gate", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, servers...)
		const apply = "fedctl apply -f testdata/smoke-test.yaml -n $NS --hub hub" + behindCanary
		assert.Equal(t, counts{"Created": 1, "Skipped/WaveWaiting": 1}, sh.run(2, "", apply).tally())
		sh.awaitEnd(lab, "smoke")
		sh.run(2, "", apply)
		sh.awaitNoJobs(lab)
		later := sh.run(2, "", apply)
		assert.Equal(t, counts{"Skipped/JobFailed": 1, "Skipped/WaveWaiting": 1}, later.tally())
		assert.Contains(t, later.stdout, "it runs again when anything in its template changes")
		assert.Equal(t, counts{"Failed/Unhealthy": 1, "Skipped/WaveWaiting": 1}, sh.run(2, "", apply+" --wait 1h").tally())
		assert.Empty(t, sh.names(eu, jobs))
	})

	t.Run("a failure during a wait opens no gate", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, servers...)
		assert.Equal(t, counts{"Failed/Unhealthy": 1, "Skipped/WaveWaiting": 1},
			sh.run(2, "", "fedctl apply -f testdata/smoke-test.yaml -n $NS --wait 1m"+behindCanary).tally())
		sh.awaitNoJobs(lab)
	})

	for name, flags := range map[string]string{"with records": " --hub hub", "without": " --server-side"} {
		t.Run("a success between two runs opens the gate, "+name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t, servers...)
			lab.PlayKubelet(t, sh.namespace, neverCrashes)
			apply := "fedctl apply -f -" + behindCanary + flags
			sh.run(2, migration, apply)
			sh.awaitEnd(lab, "migrate")
			assert.Equal(t, counts{"Unchanged": 1, "Created": 1}, sh.run(0, migration, apply).tally())
			sh.awaitNoJobs(lab)
			assert.Contains(t, sh.run(0, "", "kubectl --context eu -n $NS get job migrate -o yaml").stdout, "ttlSecondsAfterFinished: 0\n")
		})
	}

	t.Run("one that is overdue makes way for its next version", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, servers...)
		lab.PlayKubelet(t, sh.namespace, neverCrashes)
		sh.run(2, migration, "fedctl apply -f -"+behindCanary)
		sh.awaitEnd(lab, "migrate")
		assert.Equal(t, counts{"Updated/Recreated": 1}, sh.run(2, strings.Replace(migration, "run:1", "run:2", 1), "fedctl apply -f -"+behindCanary).tally("lab"))
	})

	t.Run("a failed one runs again for a new annotation, and holds pruning until then", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, servers...)
		const apply = "fedctl apply -f - -o json -n $NS --hub hub --cluster lab --set $NS --prune"
		sh.run(0, configMaps(1, "a"), apply)
		lab.PlayKubelet(t, sh.namespace, func(*corev1.Pod) bool { return true })
		lingering := strings.Replace(migration, "Finished: 0", "Finished: 3600", 1)
		sh.run(2, lingering, apply+" --wait 1m")
		retried := strings.Replace(migration, "name: migrate", "name: migrate, annotations: {try: again}", 1)
		before := sh.get(lab, jobs, "migrate").GetUID()
		assert.Contains(t, sh.run(2, retried, apply+" --wait 1m").stdout, "Failed")
		if job := sh.get(lab, jobs, "migrate"); job != nil {
			assert.NotEqual(t, before, job.GetUID())
		}
		sh.awaitNoJobs(lab)
		assert.Equal(t, counts{"Skipped/JobFailed": 1, "Skipped/RemovalWaiting": 1}, sh.run(2, retried, apply).tally())
	})

	t.Run("it runs once in each real cluster", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, servers...)
		lab.PlayKubelet(t, sh.namespace, neverCrashes)
		const apply = "fedctl apply -f - -o json --hub hub --cluster lab"
		sh.run(0, migration, apply+" --wait 1m")
		sh.awaitNoJobs(lab)
		assert.Equal(t, counts{"Skipped/Expired": 1}, sh.run(0, migration, apply).tally())

		deadHub := sh.relay(hub)
		deadHub.Cut()
		sh.use(deadHub.Server, lab)
		assert.Equal(t, counts{"Failed/RequestFailed": 1}, sh.run(2, migration, apply).tally())

		sh.use(hub, &fleet.Server{Name: "lab", Config: us.Config})
		assert.Equal(t, counts{"Created": 1}, sh.run(0, migration, apply).tally())
	})
}

// ingressNginx returns two releases of ingress-nginx if FEDSYNC_INGRESS_NGINX
// names their folder, and else a small pair with the same traits.
func ingressNginx() (older, newer string) {
	if dir := os.Getenv("FEDSYNC_INGRESS_NGINX"); dir != "" {
		return filepath.Join(dir, "v1.12.1.yaml"), filepath.Join(dir, "v1.15.1.yaml")
	}
	return "testdata/hooks-1.yaml", "testdata/hooks-2.yaml"
}

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestIngressNginxBehindACanary(t *testing.T) {
	sh := newShell(t, hub)
	sh.installHub()
	apply := "fedctl apply --set ingress --prune --recreate --wait 2m --hub hub --hub-namespace " + sh.namespace + behindCanary
	sh.namespace = "ingress-nginx"
	var broken atomic.Bool
	for _, member := range []*fleet.Server{lab, eu} {
		member.RunControllers(t, append([]string{"deployment", "replicaset", "namespace"}, fleet.JobControllers...)...)
		member.PlayKubelet(t, sh.namespace, func(pod *corev1.Pod) bool { return broken.Load() && strings.Contains(pod.Name, "patch") })
	}
	versionIn := func(cluster string) string {
		return sh.run(0, "", "kubectl -n $NS get deployment ingress-nginx-controller -o jsonpath={..image} --context "+cluster).stdout
	}
	older, newer := ingressNginx()
	require.Len(t, sh.run(0, "", apply+" -f", older).tally(), 1, "all is created")

	broken.Store(true)
	for range 2 {
		stopped := sh.run(2, "", apply+" -f", newer)
		assert.Equal(t, 1, stopped.tally("lab")["Failed/Unhealthy"])
		assert.Contains(t, stopped.stdout, "waits for wave 1, where Job.batch/ingress-nginx/ingress-nginx-admission-patch in lab")
		assert.Contains(t, versionIn("lab"), "v1.15.1")
		assert.Contains(t, versionIn("eu"), "v1.12.1")
		sh.awaitNoJobs(lab)
	}

	broken.Store(false)
	apply += " --label attempt=2 -f"
	assert.Equal(t, 2, sh.run(0, "", apply, newer).tally("eu")["Updated/Recreated"])
	assert.Contains(t, versionIn("eu"), "v1.15.1")
	sh.awaitNoJobs(lab)
	sh.awaitNoJobs(eu)

	traffic := sh.watch()
	assert.Equal(t, 4, sh.run(0, "", apply, newer).tally()["Skipped/Expired"])
	sh.assertNoWrites(traffic)
	sh.run(0, "", "fedctl delete --set ingress --cluster lab --cluster eu -f", newer)
}
