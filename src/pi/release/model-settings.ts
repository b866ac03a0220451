// The settings about models that both releases of Pi read alike.
import type { SettingsManager } from "@mariozechner/pi-coding-agent";
import { LONGEST_TIMER_MS } from "../../base/countdown.ts";
import type { RetrySettings } from "../../ports.ts";

export function retrySettings(
  settings: SettingsManager,
  ofRelease: Pick<RetrySettings, "maxDelayMs" | "providerRetries">,
): RetrySettings {
  const { enabled, maxRetries, baseDelayMs } = settings.getRetrySettings();
  const provider = settings.getProviderRetrySettings();
  return {
    maxRetries: enabled ? maxRetries : 0,
    baseDelayMs,
    maxDelayMs: ofRelease.maxDelayMs,
    providerRetries: provider.maxRetries ?? ofRelease.providerRetries,
    // 0 means no limit.
    maxNamedWaitMs: provider.maxRetryDelayMs || LONGEST_TIMER_MS,
  };
}

/** The patterns of `--models`, or else of `enabledModels`. */
export function scopePatterns(settings: SettingsManager): string[] {
  const flag = process.argv.lastIndexOf("--models");
  const given = flag < 0 ? undefined : process.argv[flag + 1]?.split(",");
  return (given ?? settings.getEnabledModels() ?? []).map((pattern) => pattern.trim());
}
