import type { ReactElement } from "react";
import { type Lane, route, usePolled } from "./api";
import { Badge, Blocker } from "./parts";

export function AnswersPage({ nonce }: { nonce: string }): ReactElement {
  const { data: lanes = [], problem } = usePolled<Lane[]>(`answers/${encodeURIComponent(nonce)}`, 1500);
  return (
    <main className="wide">
      <Blocker alert={problem} />
      <h1>{lanes[0]?.run.goal}</h1>
      <p className="dim">Each seat answered on its own. The order is alphabetical.</p>
      <div className="lanes">
        {lanes.map(({ run, lane, answer }) => (
          <article key={run.name} data-qid="lane">
            <h2><a href={route("run", run.name)} data-qid={`run-${run.name}`} title="Open its run">{lane.handler}</a> <Badge status={lane.state} /></h2>
            <p className="prose">{answer || [lane.failure_code, lane.error ?? lane.detail].filter(Boolean).join(": ")}</p>
          </article>
        ))}
      </div>
    </main>
  );
}
