package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

var podKills = flag.Int64("pod-kills", 10, "pods to kill in TestKillsAmongShards")

// smallShardsVariable, in a process's environment, has it split work of a hundred rows.
const smallShardsVariable = "REFRESHER_TEST_SMALL_SHARDS"

func init() {
	if os.Getenv(smallShardsVariable) != "" {
		sharing = shards.Limits{SplitRows: 100, LeastRows: 40, MostRows: 100, ExchangeShards: 4, Lease: 2 * time.Second}
	}
}

// splitTable has a window, whose state the refreshes read, and rows that they delete. Each fourth step edits it,
// and each twelfth gives it a new name, so that rebuilds and first builds are killed too.
const splitTable = `tables:
  - name: m.t%d
    refresh_mode: incremental
    expect: {unique: [id]}
    sql: select id, id %% 37 as k, count(*) over (partition by id %% 37 order by id) + %d as n from s.t
`

// shardedLake is a deployment whose source holds the ids from 80n to 80n+300 after step n.
type shardedLake struct {
	deployment
	job    jobSpec
	random *rand.Rand
	// span is the time within which a pod is killed. It follows how long a job takes here and now.
	span          time.Duration
	kills, splits atomic.Int64
}

func (l *shardedLake) step(n int) {
	l.Helper()
	check(l.T, os.WriteFile(l.mounted("tables.yaml"), fmt.Appendf(nil, splitTable, n/12, n/4), 0o600))
	check(l.T, setTable(l.Context(), l.config, "s.t", fmt.Sprintf("select range as id from range(%d, %d)", 80*n, 80*n+300)))
}

// wantStep checks the table against arithmetic: the nth row of a key is 37n ids after its first.
func (l *shardedLake) wantStep(n int) {
	l.Helper()
	got := l.succeed("query", "--json", fmt.Sprintf(`select count(*) as a, count(distinct id) as b, min(id) as c,
		count(*) filter (k = id %% 37 and n = (id - %d) // 37 + 1 + %d) as d from m.t%d`, 80*n, n/4, n/12))
	if want := fmt.Sprintf(`{"a":300,"b":300,"c":%d,"d":300}`+"\n", 80*n); got != want {
		l.Fatalf("after step %d: got %s, want %s", n, got, want)
	}
}

// runJob keeps a Job's pods running, as Kubernetes does. Each is killed up to so many times at random moments,
// and then left to finish, or with restart not replaced.
func (l *shardedLake) runJob(id string, kills int, restart bool) {
	var slots sync.WaitGroup
	for range l.job.Parallelism {
		delays := make([]time.Duration, kills)
		for i := range delays {
			delays[i] = time.Duration(l.random.Int64N(int64(l.span)))
		}
		if !restart {
			delays = append(delays, time.Hour)
		}
		slots.Go(func() {
			for _, delay := range delays {
				if !l.runPod(id, delay) {
					return
				}
			}
		})
	}
	slots.Wait()
}

func (l *shardedLake) runPod(id string, delay time.Duration) (killed bool) {
	pod := l.pod(l.job, map[string]string{"controller-uid": id})
	var stdout, stderr bytes.Buffer
	pod.Env, pod.Stdout, pod.Stderr = append(pod.Env, smallShardsVariable+"=1"), &stdout, &stderr
	if err := pod.Start(); err != nil {
		l.Error(err)
		return false
	}
	ctx, cancel := context.WithTimeout(l.Context(), delay)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = pod.Process.Kill() })()
	err := pod.Wait()
	if !pod.ProcessState.Exited() {
		l.kills.Add(1)
		return true
	}
	var report refresh.Report
	// A fallback would hide state that a kill had damaged.
	if err != nil || json.Unmarshal(stdout.Bytes(), &report) != nil || report.Fallback != "" {
		l.Errorf("%v\n%s%s", err, &stdout, &stderr)
	}
	if report.Shards != nil {
		l.splits.Add(1)
	}
	return false
}

func TestKillsAmongShards(t *testing.T) {
	testenv.LongOnly(t)
	t.Parallel()
	l := &shardedLake{
		deployment: deploy(t, testenv.S3(t), ""), job: readManifests(t, "cronjob-parallel.yaml")[0].job(),
		random: rand.New(rand.NewPCG(*seed, 0)),
	}
	// Without a schedule, a table whose pods keep being killed is not backed off.
	text := l.configMaps["refresher-config"]["config.yaml"]
	check(t, os.WriteFile(l.mounted("config.yaml"), []byte(strings.Replace(text, "\nschedule:", "\n# schedule:", 1)), 0o600))
	l.step(2)
	started := time.Now()
	l.runJob("first", 0, false)
	l.span = time.Since(started)
	l.wantStep(2)
	step := 3
	for ; l.kills.Load() < *podKills && !t.Failed(); step++ {
		l.step(step)
		// The whole Job dies, and the source moves on before the next one starts.
		if step%3 == 0 {
			l.runJob(fmt.Sprint("lost-", step), 1, true)
			step++
			l.step(step)
		}
		l.runJob(fmt.Sprint("job-", step), int(min(3, *podKills/10)), false)
		l.wantStep(step)
	}
	t.Logf("seed %d: %d pods killed over %d changes; %d that finished had taken part in a split",
		*seed, l.kills.Load(), step-2, l.splits.Load())
	if l.splits.Load() == 0 {
		t.Error("nothing was split")
	}
}
