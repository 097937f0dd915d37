package fleet_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func TestABusyMemberIsReadyAndGetsFewerRequests(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.takeRequests()
		s.clusters["eu"].Intercept(func(context.Context, fakecluster.Request, func() error) error {
			return apierrors.NewTooManyRequests("busy", 1)
		})
		s.pass(10 * time.Minute)
		assert.Equal(t, fleet.MemberReady, s.memberStates()[1])
		assert.Less(t, len(s.clusters["eu"].TakeRequests()), len(s.clusters["us"].TakeRequests()))
	})
}

func TestASlowMemberIsReadyAndIsListedOnce(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.delay("eu", "", 6*time.Second)
		s.put(shop, configMap("settings", "a"))
		s.pass(time.Minute)
		assert.True(t, s.status(shop.Key).Done)
		s.takeRequests()
		s.pass(10 * time.Minute)
		assert.Equal(t, fleet.MemberReady, s.memberStates()[1])
		assert.LessOrEqual(t, len(s.clusters["eu"].TakeRequests()), len(s.clusters["us"].TakeRequests()))
	})
}

func TestAWebhookThatHangsForManyBundlesDelaysNoOther(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.clusters["eu"].Intercept(func(ctx context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() && strings.HasPrefix(request.Name, "item") {
				<-ctx.Done()
				return ctx.Err()
			}
			return serve()
		})
		s.putItems(200, "placement: {clusters: [{name: eu}]}")
		for _, value := range []string{"among the first tries", "among the retries"} {
			s.put(shop, configMap("settings", value))
			s.pass(20 * time.Second)
			assert.Equal(t, value, s.value("eu", settings))
			s.pass(15 * time.Minute)
		}
	})
}

func TestSavesThatHangDelayNoOtherBundle(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(shop, configMap("settings", "a"))
		s.opts.Save = func(ctx context.Context, key, state string) error {
			if strings.HasPrefix(key, "item") {
				<-ctx.Done()
				return ctx.Err()
			}
			return s.save(ctx, key, state)
		}
		s.restart()
		s.putItems(80, onProd)
		s.put(shop, configMap("settings", "b"))
		assert.Equal(t, "b", s.value("eu", settings), "it needs no save")
		s.put(fleet.Bundle{Key: "other"}, configMap("other", "a"))
		s.settle()
		assert.Equal(t, "a", s.value("eu", configMapRef("other")))
	})
}
