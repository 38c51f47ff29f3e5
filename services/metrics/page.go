package metrics

import "net/http"

func (s *Service) routePage(*http.ServeMux) {}
