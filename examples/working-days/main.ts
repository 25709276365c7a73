import type { Tool } from "@ctx/script-sdk";

type Args = { from: string; days: number; holidays?: string[] };

const iso = (date: Date): string => date.toISOString().slice(0, 10);

const workingDays: Tool<Args, { date: string }> = ({ args, result }) => {
  const date = new Date(`${args.from}T00:00:00Z`);
  if (Number.isNaN(date.getTime()) || iso(date) !== args.from) throw new Error(`${args.from} is not a date.`);
  const holidays = new Set(args.holidays);
  for (let left = args.days; left > 0; ) {
    date.setUTCDate(date.getUTCDate() + 1);
    const isWeekend = date.getUTCDay() === 0 || date.getUTCDay() === 6;
    if (!isWeekend && !holidays.has(iso(date))) left -= 1;
  }
  result({ date: iso(date) });
};

export default workingDays;
