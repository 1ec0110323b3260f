package gateway

// The states of a Check. Only Broken needs mending.
const (
	OK        = "ok"
	Missing   = "missing"
	Waiting   = "waiting"
	Broken    = "broken"
	Unchecked = "unchecked"
)

// Check is one line of the doctor's report.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

func (g *Gateway) doctor(r *request) (any, error) {
	return List[Check]{Items: g.Doctor(r.Context(), r.URL.Query().Get("all") == "true")}, nil
}
