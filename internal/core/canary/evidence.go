package canary

import (
	"math"
	"slices"
)

// tally is one look's requests and bad requests, on the canary (c) and on the stable (s).
type tally struct{ nc, xc, ns, xs float64 }

// test weighs looks against the line: canary's rate = rho * stable's rate + delta.
// Each bet is a guess at how many times that line the canary's rate really is.
type test struct {
	rho, delta float64
	bets       []float64
}

var (
	worse = test{rho: 1.5, delta: 0.0005, bets: []float64{1.5, 3, 8, 64}}
	fine  = test{rho: 2, delta: 0.005, bets: []float64{0.7, 0.4, 0.1}}
)

const (
	// worseAt and fineAt are the evidence that each test needs. By Ville's inequality, a canary on the
	// line reaches it with a probability of 1/200 and 1/20 at most, however often it is looked at.
	// That holds for independent requests, and for Worse over 120 looks.
	worseAt, fineAt = 200, 20
	// Worse stakes half of its money at the start and the rest over 120 looks,
	// so that a good start cannot hide a canary that goes bad later.
	firstStake, stakePerLook = 0.5, 1.0 / 240
	// maxGain bounds what one look can add, so that no single look removes a canary.
	maxGain = 250
	// maxClump bounds how far uneven errors on the stable can discount the evidence.
	maxClump = 20
)

// logE returns the logarithm of a look's e-value for each bet. On the line, the mean of
// an e-value is at most 1, whatever the stable's rate and however the traffic is split.
func (t test) logE(c tally) []float64 {
	logs := make([]float64, len(t.bets))
	if c.nc == 0 {
		return logs
	}
	for i, r := range t.bets {
		a := (t.rho*c.nc + c.ns) / (r*t.rho*c.nc + c.ns)
		b := r * a
		logs[i] = c.xc*math.Log(b) + c.xs*math.Log(a) - (b-1)*t.delta*c.nc
	}
	return logs
}

// evidence is all that is known about one kind of bad request: errors, or slow requests.
type evidence struct {
	// worse and fine hold each look's logE.
	worse, fine [][]float64
	// usual holds the looks outside outages. They show how evenly the stable's bad requests come.
	usual []tally
}

func (e *evidence) add(c tally, outage bool) {
	e.worse = append(e.worse, worse.logE(c))
	if !outage {
		e.fine = append(e.fine, fine.logE(c))
		e.usual = append(e.usual, c)
	}
}

// Each test must hold twice: for single requests, and for clumps of them. The second
// can only withhold a verdict, so it cannot weaken the bound on false ones.
func (e *evidence) isWorse() bool { return e.worseBy(1) >= worseAt && e.worseBy(e.clump()) >= worseAt }
func (e *evidence) isFine() bool  { return e.fineBy(1) >= fineAt && e.fineBy(e.clump()) >= fineAt }

// worseBy is the evidence that the canary is worse, if bad requests come in clumps of a size.
// Dividing logE by the size is the same as counting clumps in place of requests.
func (e *evidence) worseBy(clump float64) (mean float64) {
	for bet := range worse.bets {
		money := firstStake
		for _, logE := range e.worse {
			gain := min(math.Exp(logE[bet]/clump), maxGain)
			money = min((money+stakePerLook)*gain, math.MaxFloat64)
		}
		mean += money / float64(len(worse.bets))
	}
	return mean
}

// fineBy is the evidence that the canary is fine.
func (e *evidence) fineBy(clump float64) (mean float64) {
	for bet := range fine.bets {
		var logMoney float64
		for _, logE := range e.fine {
			logMoney += min(logE[bet]/clump, math.Log(maxGain))
		}
		mean += math.Exp(logMoney) / float64(len(fine.bets))
	}
	return mean
}

// clump estimates how many bad requests come at a time, as when one fault fails a request and
// its retries. Counts that come k at a time vary k times as much as independent ones, which is
// what Pearson's statistic measures. Only the stable is measured, so that a canary cannot excuse itself.
func (e *evidence) clump() float64 {
	looks := slices.DeleteFunc(slices.Clone(e.usual), func(c tally) bool { return c.ns == 0 })
	var total, bad, pearson float64
	for _, c := range looks {
		total, bad = total+c.ns, bad+c.xs
	}
	if len(looks) < 2 || bad == 0 {
		return 1
	}
	for _, c := range looks {
		expected := c.ns * bad / total
		pearson += (c.xs - expected) * (c.xs - expected) / expected
	}
	freedom := float64(len(looks) - 1)
	// Independent requests give 1, with this standard deviation. Within three of those, it is chance.
	if size := pearson / freedom; size > 1+3*math.Sqrt(2/freedom) {
		return min(size, maxClump)
	}
	return 1
}
