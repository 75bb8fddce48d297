/* Exits with STATUS, which is part of an instruction. */
int main(void)
{
    return STATUS;
}
