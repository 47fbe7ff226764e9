import type { ReactElement } from "react";
import { route } from "../address";
import { Banner, Blocker, CommandLine } from "../parts/Blocker";
import { Fold } from "../parts/Fold";
import type { Overview, WatchdogAlert } from "../types";
import { plural, when } from "../words";

const alertsAtFirst = 3;

function OpenAlert({ alert, open }: { alert: WatchdogAlert; open: boolean }): ReactElement {
  return (
    <Banner
      tone="bad"
      qid="alert"
      open={open}
      title={
        <>
          <code className="code">{alert.code}</code> {alert.seen}
        </>
      }
    >
      <p>
        Expected: {alert.expected}. Since {when(alert.first_seen)}.{" "}
        {alert.run_id && (
          <a className="link" data-qid="alert-run" href={route(["run", alert.run_id])}>
            Open {alert.run_id}
          </a>
        )}
      </p>
      <CommandLine label="Next" text={alert.next} />
      <CommandLine label="Acknowledge" text={`tau-run watchdog ack ${alert.id}`} />
    </Banner>
  );
}

/** Attention is all that needs a person, and is no run. */
export function Attention({ overview: { alerts, rejected, inbox, stopped_after } }: { overview: Overview }): ReactElement {
  const rest = alerts.slice(alertsAtFirst);
  const rejection = `${plural(rejected, "entry", "entries")} could not start. Beside each in ${inbox}/rejected is a file that says why.`;
  return (
    <div className="banners">
      {stopped_after && (
        <Blocker
          alert={{ code: "watchdog_stopped", message: `Its last sweep was on ${when(stopped_after)}.`, next: "tau-run watchdog status" }}
        />
      )}
      {rejected > 0 && <Blocker alert={{ code: "inbox_rejected", message: rejection }} />}
      {alerts.slice(0, alertsAtFirst).map((alert, i) => (
        <OpenAlert key={alert.id} alert={alert} open={i === 0} />
      ))}
      {rest.length > 0 && (
        <Fold qid="more-alerts" title={plural(rest.length, "more alert")}>
          <div className="banners">
            {rest.map((alert) => (
              <OpenAlert key={alert.id} alert={alert} open={false} />
            ))}
          </div>
        </Fold>
      )}
    </div>
  );
}
