import { common, createLowlight } from "lowlight";

export const highlighter = createLowlight(common);

/** Returns undefined for a name, or a file's extension, that no grammar knows. */
export function languageOf(name: string): string | undefined {
  const last = name.toLowerCase().split(/[./]/).at(-1) ?? "";
  return highlighter.registered(last) ? last : undefined;
}
