package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/test/fixture"
)

func TestOnlyClusterAPIsKubeconfigsAreKeptInMemory(t *testing.T) {
	secrets := clusterAPI(nil, Options{}).watches[1]
	for name, isKept := range map[string]bool{"prod-kubeconfig": true, "prod-worker-abcde": false} {
		secret := fixture.Object(t, "{apiVersion: v1, kind: Secret, metadata: {name: "+name+"}, data: {value: AAAA}}")
		secrets.trim(secret)
		assert.Equal(t, isKept, valueIn(secret, "value") != "", name)
	}
}
