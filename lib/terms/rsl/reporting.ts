import { parseJson } from '../json.js';
import type { Demand } from './document.js';
import { type Element, textOf } from './xml.js';

const SPUR = 'https://contenttelemetry.org/profiles/spur';

interface SpurSettings {
  readonly conformance_level?: unknown;
  readonly privacy_level?: unknown;
  readonly delivery?: unknown;
  readonly content_id_scheme?: unknown;
}

export function readDemand(element: Element): Demand {
  return { endpoint: element.attributes.get('endpoint') || undefined, obstacle: obstacleIn(element) };
}

/** A proxy sees that a page was retrieved, and nothing of what became of it. */
function obstacleIn(element: Element): string | undefined {
  const { attributes } = element;
  if (attributes.get('type')?.toLowerCase() !== 'telemetry') return 'they are of a type other than telemetry';
  if (attributes.get('profile') !== SPUR) return 'they follow a profile other than SPUR';

  const settings = (parseJson(textOf(element)) ?? {}) as SpurSettings;
  const { conformance_level: level, privacy_level: privacy = 'minimal', delivery = 'real_time' } = settings;
  if (level === 'grounding' || level === 'citation') {
    return `they must be at the ${level} level, and a proxy sees only retrieval`;
  }
  if (level !== 'retrieval') return 'the demand names no known conformance level';
  if (privacy !== 'minimal') return "they must disclose the agent's conversation, which a proxy does not see";
  if (delivery !== 'real_time' && delivery !== 'batch') return 'the demand names an unknown way of delivery';
  if (settings.content_id_scheme) return 'they must name pages by an identifier, and a proxy knows only URLs';
  return undefined;
}
