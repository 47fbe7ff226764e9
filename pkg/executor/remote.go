package executor

// Carrier is the name of the plugin that takes the attempts of a node with a queue to a worker.
const Carrier = "temporal"

// The codes with which a carrier fails. After an error instead, the attempt may still be running, and the next one attaches.
const (
	// WorkerLost means that the attempt has ended, and may have had effects. The output says if it was "confined".
	WorkerLost = "worker_lost"
	// QueueUnserved comes with Waiting, and means that the attempt has been withdrawn before it started.
	QueueUnserved = "queue_unserved"
)

// Remote is a carrier's order: to have a worker call runner.Work on the parcel, and bring back its reply.
// The carrier passes once Reply is there and durable, and names the "worker" in its output.
type Remote struct {
	Queue string `json:"queue"`
	// ID is the same for the attempts that attach to this one. Attach is set for those, and Recall to end it and clear up.
	ID     string `json:"id"`
	Attach bool   `json:"attach,omitempty"`
	Recall bool   `json:"recall,omitempty"`
	// Parcel and Reply are files.
	Parcel string `json:"parcel,omitempty"`
	Reply  string `json:"reply,omitempty"`
	// Commit is what the worker needs of the git directory Repository. Both are empty without a target.
	Commit     string `json:"commit,omitempty"`
	Repository string `json:"repository,omitempty"`
	// TimeoutSeconds applies to the set-up and to the work, each from its start on the worker.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
}
