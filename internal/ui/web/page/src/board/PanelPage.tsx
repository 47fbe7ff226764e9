import type { ReactElement } from "react";
import { route } from "../address";
import { usePolled } from "../api";
import { Badge } from "../parts/Badge";
import { Blocker } from "../parts/Blocker";
import { Markdown } from "../parts/Markdown";
import type { Answer, Panel } from "../types";

function Lane({ answer }: { answer: Answer }): ReactElement {
  return (
    <article data-qid="lane">
      <h3>
        {answer.run ? (
          <a className="link" href={route(["run", answer.run])} data-qid="lane-run" title="Open its run">
            {answer.handler}
          </a>
        ) : (
          answer.handler
        )}{" "}
        <Badge status={answer.state} />
      </h3>
      {answer.branch && (
        <p>
          <code>{answer.branch}</code>
        </p>
      )}
      {answer.why ? <p className="dim">No answer. {answer.why}</p> : <Markdown text={answer.text} />}
    </article>
  );
}

export function PanelPage({ name }: { name: string }): ReactElement {
  const { data: panel, problem } = usePolled<Panel>(`panels/${encodeURIComponent(name)}`, 1500);
  if (!panel)
    return (
      <main>
        <Blocker alert={problem} />
      </main>
    );
  return (
    <main className="wide">
      <Blocker alert={problem} />
      <h1>{panel.question}</h1>
      <p className="dim">
        {panel.mode} {panel.status === "RUNNING" && <Badge status="RUNNING" />} · Seats are in alphabetical order.{" "}
        {panel.run && (
          <a className="link" href={route(["run", panel.run])} data-qid="panel-run">
            Open its run
          </a>
        )}
      </p>
      {panel.verdict && (
        <section data-qid="verdict">
          <h2>Verdict</h2>
          <div className="lanes">
            <article>
              <Markdown text={panel.verdict} />
            </article>
          </div>
        </section>
      )}
      {panel.rounds.map((round, i) => (
        <section key={i} data-qid="round">
          <h2>{round.title}</h2>
          <div className="lanes">
            {round.answers.map((answer) => (
              <Lane key={answer.handler} answer={answer} />
            ))}
          </div>
        </section>
      ))}
    </main>
  );
}
