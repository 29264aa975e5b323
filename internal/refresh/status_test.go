package refresh_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/refresher/refresher/internal/refresh"
	"github.com/refresher/refresher/internal/status"
	"github.com/refresher/refresher/internal/store"
)

func TestStatusOutlivesTheCatalog(t *testing.T) {
	w := newWorld(t)
	w.settings["catalog"] = object{"properties": object{"s3.secret-access-key": "hunter2"}}
	w.numbers("1")
	w.define("m.t", "from s.t", object{"target_lag": "1h"})
	built := *w.run("initial")[0].DataTime
	judge := func(ctx context.Context) status.Verdict {
		project := w.open()
		defer project.Close()
		facts, err := project.Status(ctx, refresh.StatusOptions{Detailed: true})
		if w.check(err); ctx == t.Context() && project.KernelStarted() {
			t.Error("status started the kernel")
		}
		return facts.Assess(built.Add(2 * time.Hour)).Tables[0]
	}
	if v := judge(t.Context()); v.State != status.Late || len(v.Plan) == 0 || len(v.History) != 1 {
		t.Errorf("got %+v", v)
	}

	down := store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
		if strings.Contains(call.Location, "/m/t/") {
			return errors.New("the key hunter2 was refused")
		}
		return do()
	})
	w.expect(w.try(down, refresh.RunOptions{}), "failed")
	v := judge(down)
	if v.State != status.Failing || !v.Late || v.Lag != 2*time.Hour || len(v.History) != 2 {
		t.Errorf("got %+v", v)
	}
	if text := v.Why + v.History[1].Reason; strings.Count(text, "was refused") != 2 || strings.Contains(text, "hunter2") {
		t.Errorf("got %s", text)
	}
}
