import phased = require('phased');

export const job: Promise<phased.Job<string>> = new phased.Queue<number, string>('sizes').add(1);
