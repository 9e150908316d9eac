package metrics

import "github.com/prometheus/client_golang/prometheus"

var attemptResults = map[bool]string{true: "sent", false: "failed"}

// ExpectNotices starts a receiver's counters at zero.
func (m *Metrics) ExpectNotices(receiver string) {
	for _, result := range attemptResults {
		m.notices.WithLabelValues(receiver, result)
	}
}

// NoticeAttempted counts one attempt to send a notice.
func (m *Metrics) NoticeAttempted(receiver string, sent bool) {
	m.notices.WithLabelValues(receiver, attemptResults[sent]).Inc()
}

func (g *gauges) receivers(s scrape) {
	for _, r := range g.store.Receivers() {
		labels, failing := prometheus.Labels{"receiver": r.Name}, 0.0
		if r.Error != "" {
			failing = 1
		}
		s.gauge("sorsa_receiver_failing", "1 if the last attempt to send the receiver a notice failed.", failing, labels)
		s.gauge("sorsa_notices_owed", "Notices that wait to be sent to the receiver.", float64(r.Owed), labels)
	}
}
