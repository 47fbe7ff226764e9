// The address holds all that a person has chosen, so that a link or a reload shows the same.
import { useMemo, useSyncExternalStore } from "react";
import { type Query, queryOf } from "./api";

export interface Address {
  parts: string[];
  params: URLSearchParams;
  isBroken: boolean;
}

function parse(hash: string): Address {
  const [path = "", query] = hash.split("?");
  const params = new URLSearchParams(query);
  try {
    return { parts: path.split("/").slice(1).filter(Boolean).map(decodeURIComponent), params, isBroken: false };
  } catch {
    return { parts: [], params, isBroken: true };
  }
}

function onChange(changed: () => void): () => void {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function useAddress(): Address {
  const hash = useSyncExternalStore(onChange, () => location.hash);
  return useMemo(() => parse(hash), [hash]);
}

export function route(parts: (string | number)[], query: Query = {}): string {
  return `#/${parts.map(encodeURIComponent).join("/")}${queryOf(query)}`;
}

/** Returns the present address with some values changed, and perhaps another path. */
export function changed(query: Query, parts?: (string | number)[]): string {
  const now = parse(location.hash);
  const kept = Object.fromEntries([...now.params.keys()].map((name) => [name, now.params.getAll(name)]));
  return route(parts ?? now.parts, { ...kept, ...query });
}

/** Changes some values without adding to the browser's history. */
export function adjust(query: Query): void {
  location.replace(changed(query));
}
