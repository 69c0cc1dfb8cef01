package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/config"
	"github.com/org/batch-release-action/internal/wait"
)

// Webhooks, policies and containers can quote the values of a released Secret.

// withoutSecret is the error itself, unless it has words of the API server's that may hold a value.
func withoutSecret(object config.Object, err error) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	if reason := object.Reason(err.Error()); answered && reason != err.Error() {
		return errors.New(reason)
	}
	return err
}

// hidingWarnings is the context for a write of configuration.
func hidingWarnings(ctx context.Context, ref config.Ref) context.Context {
	if ref.Kind != config.Secret {
		return ctx
	}
	return cluster.WithWarning(ctx, fmt.Sprintf("something about %s, which is not shown because it may quote a value; kubectl create --dry-run=server shows it", ref))
}

// hideSecrets takes the values of released Secrets out of the log of a container that uses refs, also in a job that has no
// manifest. It fails if one cannot be read.
func hideSecrets(ctx context.Context, c *cluster.Cluster, given config.Set, refs []config.Ref, log string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewLimit)
	defer cancel()
	secrets, retries := slices.Clone(given.Objects), wait.RetryPolicy{Limit: reviewLimit}
	for _, ref := range refs {
		if log == "" || ref.Kind != config.Secret || !ref.LooksCopied() && !given.Included {
			continue
		}
		if err := retries.DoUnlessForbidden(ctx, func() error {
			secret, err := getConfig(ctx, c, ref)
			if secret != nil {
				secrets = append(secrets, *secret)
			}
			return err
		}); err != nil && (ref.LooksCopied() || !apierrors.IsForbidden(err)) {
			return "", fmt.Errorf("this job cannot read %s to hide its values", ref)
		}
	}
	return config.Hide(log, secrets), nil
}
