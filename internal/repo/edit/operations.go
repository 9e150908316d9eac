package edit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
)

// Pause stops a service's instances.
func Pause() Operation { return toggle("Pause", "paused", true) }

// Resume starts a paused service again.
func Resume() Operation {
	return func(e *editor) error {
		err := toggle("Resume", "paused", false)(e)
		switch {
		case err != nil:
		case e.intended.State.Suspended:
			e.note("%s stays stopped: its organization is disabled in sorsa.yaml.", e.Key)
		case !e.touched && !e.matched:
			e.note("If it was paused with --now, resume it with --now.")
		}
		return err
	}
}

// Expose gives a service its public hostname.
func Expose() Operation { return toggle("Expose", "exposed", true) }

// Unexpose takes a service's public hostname away.
func Unexpose() Operation { return toggle("Unexpose", "exposed", false) }

func toggle(verb, key string, on bool) Operation {
	return func(e *editor) error {
		if err := e.begin(verb); err != nil {
			return err
		}
		switch flag := map[string]*bool{"paused": &e.intended.State.Paused, "exposed": &e.intended.State.Exposed}[key]; {
		case *flag != on:
			*flag = on
			return e.setState(key, strconv.FormatBool(on))
		case on:
			e.note("%s is already %s in Git.", e.Key, key)
		default:
			e.note("%s is not %s in Git.", e.Key, key)
		}
		return nil
	}
}

// Urgent releases what waits for a service at once. The reason, such as an incident's number, shows in its history.
func Urgent(reason string) Operation {
	return func(e *editor) error {
		if err := e.begin("Urgently release"); err != nil {
			return err
		}
		return e.setUrgent(reason)
	}
}

// Urgently is an operation and Urgent in one commit.
func Urgently(operation Operation, reason string) Operation {
	return func(e *editor) error {
		if err := operation(e); err != nil {
			return err
		}
		return e.setUrgent(reason)
	}
}

func (e *editor) setUrgent(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return errors.New("an urgent release needs a reason, such as an incident's number")
	}
	value := reason
	if rest, again := strings.CutPrefix(e.intended.Urgent, reason); again {
		// Only a new value counts, and one incident may need a second fix.
		count := 1
		if _, err := fmt.Sscanf(rest, " (%d)", &count); rest == "" || err == nil {
			value = fmt.Sprintf("%s (%d)", reason, count+1)
		}
	}
	e.intended.Urgent = value
	return e.setState("urgent", splice.Text(value))
}

// Restart replaces a service's instances.
func Restart(now time.Time) Operation {
	return func(e *editor) error {
		if err := e.begin("Restart"); err != nil {
			return err
		}
		switch state := e.intended.State; {
		case state.Paused:
			return inapplicable{fmt.Errorf("%s is paused, so it has no instance to restart: `sorsa services resume %[1]s` starts new ones", e.Key)}
		case state.Suspended:
			return inapplicable{fmt.Errorf("%s is suspended, so it has no instance to restart: its organization is disabled in sorsa.yaml", e.Key)}
		}
		stamp := now.UTC().Format(time.RFC3339)
		if strings.HasPrefix(e.intended.State.RestartedAt, stamp[:len(stamp)-1]) {
			// A second restart within the second must not repeat a value.
			stamp = now.UTC().Format("2006-01-02T15:04:05.000000Z")
		}
		e.intended.State.RestartedAt = stamp
		return e.setState("restartedAt", splice.Text(stamp))
	}
}
