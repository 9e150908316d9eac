package state

// Timed reports whether a deadline or a grace period is running for the service.
func (s *Service) Timed() bool {
	graceRuns := s.InGit() && !s.FailedSince.IsZero() && s.FirstEntry != nil && s.Outcome() == ""
	return graceRuns || s.Pending()
}

func (e ClockStepped) fold(f *fold) {
	f.editEach(func(s *Service) bool { return s.Pending() || !s.FailedSince.IsZero() }, func(service *Service) {
		if !service.FailedSince.IsZero() {
			service.FailedSince = service.FailedSince.Add(e.By)
		}
		for i := range service.Awaited {
			service.Awaited[i].Deadline = service.Awaited[i].Deadline.Add(e.By)
		}
	})
}
