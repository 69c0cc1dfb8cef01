package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheWorkloadsOfAJob(t *testing.T) {
	const two, start = "[deployment/web cronjob/sweep]", "advance --batch 1 --image a:1 "
	listed := "workloads: [deploy/web, cj/sweep]\nbatches: [1, 100%]"
	for name, c := range map[string]struct {
		call        *invocation
		want, fault string
	}{
		"arguments":               {call: typed("status deploy/web cj/sweep"), want: two},
		"lines, as Windows saves": {call: typed("status").with("INPUT_WORKLOAD", " Deployment/web ,\r\n\r\ncronjob/sweep\r\n"), want: two},
		"a plan":                  {call: typed("rollback --plan", listed), want: two},
		"one of a plan's, later":  {call: typed("advance cj/sweep --batch 2 --plan", listed), want: "[cronjob/sweep]"},
		"a CronJob has any style": {call: typed(start + "deploy/web cj/sweep --batches 100% --style canary"), want: two},
		"a selector":              {call: typed("status -l app=shop"), want: "[]"},

		"one of a plan's, at the start": {call: typed(start+"cj/sweep --plan", listed), fault: "has only some"},
		"none of a plan's":              {call: typed(start+"deploy/api --plan", listed), fault: "deployment/api, which is not among"},
		"twice":                         {call: typed("status deploy/web deployment/web"), fault: "deployment/web twice"},
		"more than a release has":       {call: typed("status --workload " + strings.Repeat("deploy/a,", 101)), fault: "has 101 workloads"},
		"only commas":                   {call: typed("status --workload ,"), fault: "names no workload"},
		"a style that one lacks":        {call: typed(start + "deploy/web sts/db --batches 100% --style canary"), fault: "a StatefulSet (statefulset/db) cannot"},
		"traffic for whom":              {call: typed(start+"deploy/a deploy/b --plan", "{traffic: {service: a}, batches: [100%]}"), fault: "does not say which"},
		"a selector beside a workload":  {call: typed("status deploy/web -l app=shop"), fault: "together with workload"},
		"a selector's empty variable":   {call: typed("status -l app="), fault: "has an empty value"},
		"no selector":                   {call: typed("status -l", "app in shop"), fault: "not a label selector"},
	} {
		job, err := c.call.job()
		if c.fault != "" {
			assert.ErrorContains(t, err, c.fault, name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, c.want, fmt.Sprint(job.Workloads), name)
		}
	}
}
