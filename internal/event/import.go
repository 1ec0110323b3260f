package event

// ImportProgress says how many bytes of an export have been read.
type ImportProgress struct {
	// Stage is "checking", which writes nothing, and then "importing".
	Stage string `json:"stage"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
}

func (ImportProgress) Name() string { return "import-progress" }
